"""Prints the most that CuPy's pool had in use, with its arrays reported to gpuheap."""

import cupy
import gpuheap

gpuheap.watch_cupy()
arrays = [cupy.empty(size) for size in (10, 1000, 1_000_000)]
del arrays[1]
arrays.append(cupy.empty(5000))
print(cupy.get_default_memory_pool().used_bytes())
