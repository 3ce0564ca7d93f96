"""Device memory for tests of the Python package, without the seconds that PyTorch takes to load."""

import ctypes
import sys
import types

runtime = ctypes.CDLL(None)


def malloc(size):
    """The address, or 0."""
    address = ctypes.c_void_p()
    runtime.cudaMalloc(ctypes.byref(address), ctypes.c_size_t(size))
    return address.value or 0


def free(address):
    runtime.cudaFree(ctypes.c_void_p(address))


class MemoryHook:
    """CuPy cannot start on the simulated device. This and Pool call hooks as it documents."""

    active = []  # noqa: RUF012

    def __enter__(self):
        assert self.name not in [hook.name for hook in self.active]
        self.active.append(self)


class Pool:
    def __init__(self, size):
        self.next = malloc(size)
        self.end = self.next + size

    def malloc(self, size):
        rounded = -(-size // 512) * 512
        address = self.next if self.next + rounded <= self.end else malloc(rounded)
        self.next += rounded if address == self.next else 0
        for hook in MemoryHook.active:
            hook.malloc_postprocess(
                device_id=0, size=size, mem_size=rounded, mem_ptr=address, pmem_id=address
            )
        return address, rounded

    def free(self, block):
        for hook in MemoryHook.active:
            hook.free_preprocess(device_id=0, mem_size=block[1], mem_ptr=block[0], pmem_id=block[0])


def stand_in_for_cupy():
    sys.modules["cupy"] = types.ModuleType("cupy")
    sys.modules["cupy.cuda"] = types.SimpleNamespace(MemoryHook=MemoryHook)
