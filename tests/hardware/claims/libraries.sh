# shellcheck shell=bash
# NVIDIA's libraries, each with a runtime of its own inside, allocate through the hooks.
need_gpu
export LD_LIBRARY_PATH=$CUDA_HOME/lib64:$LD_LIBRARY_PATH
for library in cublas cufft; do
    traced "$PROGRAMS/callers" inside_$library
    row "inside $library" "$(ask "$(<"$CLAIMS/coverage.sql")")"
    (($(figure allocations) > 0)) || fail "no allocation of $library was hooked"
done
