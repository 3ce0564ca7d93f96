"""Array arithmetic with CuPy's cache, and then without. Every run must print the same."""

import cupy

for allocator in cupy.get_default_memory_pool().malloc, None:
    cupy.cuda.set_allocator(allocator)
    matrix = (cupy.arange(512 * 512, dtype=cupy.float64) % 7).reshape(512, 512)
    print([float(((matrix + step) @ matrix).sum()) for step in range(10)])
