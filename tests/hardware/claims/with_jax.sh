# shellcheck shell=bash
need_python jax
need_gpu
# Each of the two processes would take three quarters of the device.
export XLA_PYTHON_CLIENT_PREALLOCATE=false
same_output with_jax.py
[ "$(<traced.txt)" != "no GPU" ] || skip "needs JAX with CUDA"
(($(figure allocations) > 0)) || fail "no allocation was hooked"
row "JAX and its profiler" "same with and without gpuheap: $(tail -n 1 traced.txt)"
