# shellcheck shell=bash
need_python cupy
need_gpu
same_output with_cupy.py
(($(figure allocations) > 0)) || fail "no allocation was hooked"
row "CuPy" "same with and without gpuheap; $(figure allocations) allocations"
