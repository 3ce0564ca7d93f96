# shellcheck shell=bash
# An expression of arrays is compiled by NVRTC, runs as one kernel, and gives what the CPU gives.
export LD_LIBRARY_PATH=$BUNDLE/library:$LD_LIBRARY_PATH XDG_CACHE_HOME=$PWD
GPUHEAP_BACKEND=cpu "$PROGRAMS/expression" >cpu.txt
GPUHEAP_BACKEND=cuda traced "$PROGRAMS/expression" >cuda.txt
cmp -s cpu.txt cuda.txt || fail "the values differ from the CPU's"
expect "evaluations" "$(figure evals)" 1
expect "kernels joined to it" "$(
    ask "SELECT count(*) FROM events AS e JOIN cupti_activity AS c USING (correlation_id)
         WHERE e.kind = 'eval' AND c.kind = 'kernel'"
)" 1
row "a fused evaluation" "one kernel, joined to its event; the CPU's values"
