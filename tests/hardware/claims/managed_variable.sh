# shellcheck shell=bash
# The runtime asks the driver for a __managed__ variable by a hooked call, so --free auto waits.
need_gpu
expect "a __managed__ variable after a free" \
    "$(gpuheap run --no-record --free auto "$PROGRAMS/managed_variable")" 42
