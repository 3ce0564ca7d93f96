# shellcheck shell=bash
# CuPy calls its memory hooks as it documents, so the peak of its arrays is its pool's own figure.
need_python cupy
need_python gpuheap._cupy
need_gpu
traced python3 "$CLAIMS/cupy_arrays.py" >used.txt
expect "the peak of arrays" "$(figure peak_tensor_bytes)" "$(cat used.txt)"
row "CuPy: arrays through its memory hooks" "$(cat used.txt) bytes, as used_bytes()"
