"""Uses the unmodified package `arrayfire`. Usage: arrayfire_client.py CHECK."""

import array
import ctypes as ct
import math
import sys

import arrayfire as af
import numpy as np
import pytest


def buffers():
    info = af.device_mem_info()
    return info["alloc"]["buffers"], info["lock"]["buffers"]


def devices():
    af.init()
    af.info()
    print(af.info_str())
    assert af.get_device_count() == 2
    for device in (1, 0):
        af.set_device(device)
        assert af.get_device() == device
        assert af.is_dbl_supported() and af.is_half_supported(device)
        af.device_gc()
        before = buffers()
        numbers = af.randu(100, 100)
        af.sync(device)
        assert buffers() == (before[0] + 1, before[1] + 1)
        assert af.device_mem_info()["lock"]["bytes"] >= 40000
        assert af.get_device_id(numbers).value == device
    info = af.device_info()
    assert info["device"].startswith("Simulated")
    assert (info["backend"], info["toolkit"], info["compute"]) == ("CUDA", "13.0", "8.0")
    with pytest.raises(RuntimeError, match="there is no device 2"):
        af.set_device(2)


def interop():
    """`arrayfire.cuda` cannot be imported in 3.8.0, so these go through ctypes."""
    library, stream, other, ordinal = af.backend.get(), ct.c_void_p(), ct.c_void_p(), ct.c_int()
    af.safe_call(library.afcu_get_stream(ct.byref(stream), 0))
    af.safe_call(library.afcu_get_stream(ct.byref(other), 1))
    assert stream.value and other.value not in (None, stream.value)
    af.safe_call(library.afcu_get_native_id(ct.byref(ordinal), 1))
    af.safe_call(library.afcu_set_native_id(ordinal))
    assert (ordinal.value, af.get_device()) == (1, 1)
    af.safe_call(library.afcu_cublasSetMathMode(af.CUBLAS_MATH_MODE.TENSOR_OP.value))
    with pytest.raises(RuntimeError, match="ordinal 5"):
        af.safe_call(library.afcu_set_native_id(5))

    numbers = af.Array([1, 2, 3])
    af.safe_call(library.afcu_get_stream(ct.byref(stream), 1))
    fill = ct.CDLL("libcuda.so.1").cuMemsetD8Async
    assert fill(af.get_device_ptr(numbers), 0, ct.c_size_t(8), stream) == 0
    assert numbers.to_list() == [0, 0, 3]


def memory():
    af.device_gc()
    ptr = af.alloc_device(1000)
    af.print_mem_info("One block")
    print(f"expected {ptr:#x}")
    af.free_device(ptr)
    assert buffers() == (1, 0)
    with pytest.raises(RuntimeError, match="freed already"):
        af.free_device(ptr)
    af.device_gc()
    assert buffers() == (0, 0)
    for alloc, free in ((af.alloc_pinned, af.free_pinned), (af.alloc_host, af.free_host)):
        ptr = alloc(64)
        ct.memset(ptr, 7, 64)
        free(ptr)
        with pytest.raises(RuntimeError, match="cannot free"):
            free(ptr)
    with pytest.raises(RuntimeError, match="overflowed"):
        af.alloc_device(-1)


def own_memory():
    """Under the preload, where cudaMalloc's blocks are the pool's."""
    runtime = ct.CDLL(sys.argv[2])
    for lock in (af.lock_array, af.lock_device_ptr, af.get_device_ptr):
        memory = ct.c_void_p()
        assert runtime.cudaMalloc(ct.byref(memory), 4096) == 0
        wrapper = af.Array(memory.value, (1024,), af.Dtype.f32, is_device=True)
        lock(wrapper)
        del wrapper
        assert buffers()[1] == 1
        assert runtime.cudaFree(memory) == 0
        assert buffers()[1] == 0


def locks():
    a = af.Array([1, 2, 3, 4], (2, 2))
    for lock, unlock in (
        (af.lock_array, af.unlock_array),
        (af.lock_device_ptr, af.unlock_device_ptr),
    ):
        lock(a)
        assert af.is_locked_array(a)
        unlock(a)
        assert not af.is_locked_array(a)

    ptr = af.get_device_ptr(a)
    b = af.Array(src=ptr, dims=a.dims(), dtype=a.dtype(), is_device=True)
    assert af.is_locked_array(b) and b.raw_ptr() == ptr.value
    del a
    assert b.device_ptr() == ptr.value
    af.device_gc()
    assert b.to_list() == [[1, 2], [3, 4]]
    del b
    assert buffers() == (1, 1)
    af.free_device(ptr.value)
    assert buffers() == (1, 0)


def evaluation():
    af.device_gc()
    af.set_manual_eval_flag(True)
    assert af.get_manual_eval_flag()
    a, b = af.constant(1, 3), af.constant(2, 3)
    total, difference = a + b, a - b
    assert buffers() == (0, 0)
    af.eval(total, difference)
    assert buffers() == (2, 2)
    af.eval(a)
    assert (total.to_list(), difference.to_list()) == ([3, 3, 3], [-1, -1, -1])
    af.set_manual_eval_flag(False)
    assert not af.get_manual_eval_flag()
    af.display(af.Array([1, 2, 3, 4, 5, 6], (2, 3)), 1)
    with pytest.raises(RuntimeError, match="do not match"):
        a + af.constant(1, 4)


def arithmetic():
    x, y = np.array([0.5, -1.5, 2.25, 7], "f4"), np.array([2, 0.25, 2.25, -3], "f4")
    i, j = np.array([12, -7, 5, 0], "i4"), np.array([5, 2, 1, 3], "i4")
    a, b, m, n = map(af.from_ndarray, (x, y, i, j))
    cases = [
        (a * b + 2 - a / b, x * y + 2 - x / y),
        (-a % b, np.fmod(-x, y)),
        (2**a, 2**x),
        (((a < b) | (a == b)) ^ (a >= 1), ((x <= y) ^ (x >= 1)).astype("i1")),
        ((m & n) + (m << n) - (~m >> n), (i & j) + (i << j) - (~i >> j)),
        (m / n, np.array([2, -3, 5, 0], "i4")),
        (m + 2**40, i.astype("i8") + 2**40),
        (af.sqrt(af.abs(a)) * af.sin(b), np.sqrt(abs(x)) * np.sin(y)),
        (af.minof(a, b) - af.maxof(a, 1.0), np.minimum(x, y) - np.maximum(x, 1)),
        (af.clamp(a, 0, 2), np.clip(x, 0, 2)),
        (af.sign(a), np.array([0, 1, 0, 0], "f4")),
        (af.root(2, af.abs(a)), np.sqrt(abs(x))),
        (af.factorial(n), np.array([math.factorial(k) for k in j], "f4")),
        (af.conjg(af.cplx(a, b)) * 1j + af.cplx(a), (x - 1j * y) * 1j + x),
        (a.as_type(af.Dtype.s16), x.astype("i2")),
    ]
    af.eval(*(found for found, _ in cases))
    for found, expected in cases:
        assert found.to_ndarray().dtype == expected.dtype
        np.testing.assert_allclose(found.to_ndarray(), expected, rtol=1e-6)


def layouts():
    values = np.arange(24.0).reshape(2, 3, 4)
    cube = af.from_ndarray(values)
    assert cube.dims() == (2, 3, 4) and cube.is_double() and not cube.is_vector()
    np.testing.assert_array_equal(cube.to_ndarray(), values)
    np.testing.assert_array_equal(cube.T.copy().to_ndarray(), values.transpose(1, 0, 2))

    data = array.array("i", range(12))
    strided = af.Array(data, (2, 2), offset=1, strides=(2, 6))
    assert (strided.offset(), strided.strides(), strided.is_linear()) == (1, (2, 6), False)
    assert strided.to_list() == [[1, 3], [7, 9]] and strided.scalar() == 1
    assert af.Array([1, 2]).T.is_row() and af.Array([1, 2]).is_column()
    assert str(af.Array([1.5, 2])).endswith("[2 1 1 1]\n1.5000\n2.0000\n")

    af.set_seed(5)
    first, second = af.randu(9).to_list(), af.randu(9).to_list()
    af.set_seed(af.get_seed())
    assert af.randu(9).to_list() == first != second


if __name__ == "__main__":
    globals()[sys.argv[1]]()
