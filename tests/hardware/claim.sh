# shellcheck shell=bash
# What every claims/NAME.sh can use. `check` runs each in an empty folder, which it keeps, and sets:
#
#   BUNDLE     the unpacked archive       CLAIMS      its claims, with their Python and SQL
#   PROGRAMS   programs/*, built          SIMULATED   "yes" on the simulated device, else empty

gpuheap() {
    "$BUNDLE/gpuheap" "$@"
}

# row QUESTION ANSWER adds a row to the table.
row() {
    printf '%s\t%s\n' "$1" "$2"
}

fail() {
    echo "$*" >&2
    exit 1
}

skip() {
    echo "$*"
    exit 77
}

# expect WHAT GOT WANTED
expect() {
    [ "$2" = "$3" ] || fail "$1: got ${2:-nothing}, wanted $3"
}

# traced [OPTION...] PROGRAM... writes trace.sqlite. An earlier one is kept under another name.
traced() {
    [ ! -e trace.sqlite ] || mv --backup=numbered trace.sqlite earlier.sqlite
    gpuheap run ${SIMULATED:+"--simulate=$GPUHEAP_SIM"} --no-report -o trace.sqlite "$@"
}

# alone PROGRAM... runs without gpuheap. Python's packages would find NVIDIA's own libraries first.
alone() {
    local stand_ins=("$BUNDLE"/simulator/lib{cudart.so.??,cupti.so.??,cublas-sim.so,cudnn-sim.so})
    local IFS=:
    env ${SIMULATED:+"LD_PRELOAD=${stand_ins[*]##*/}"} "$@"
}

# ask SQL prints the first value of each row of the answer, from trace.sqlite.
ask() {
    "$BUNDLE/ask" trace.sqlite <<<"$1"
}

# figure KEY prints a top-level value of the summary of trace.sqlite.
figure() {
    gpuheap summary --json trace.sqlite | sed -n "s/^  \"$1\": \"\\?\\([^\"]*[^\",]\\)\"\\?,\\?\$/\\1/p"
}

need_gpu() {
    [ -z "$SIMULATED" ] || skip "needs a real GPU"
}

need_python() {
    python3 -c 'import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))' \
        "$1" 2>/dev/null || skip "needs python3 with $1"
}

# same_output SCRIPT runs a Python script alone and traced, side by side, and compares what it prints.
same_output() {
    alone python3 "$CLAIMS/$1" >alone.txt &
    traced python3 "$CLAIMS/$1" >traced.txt || fail "it fails under gpuheap"
    wait $! || fail "it fails without gpuheap"
    cmp -s alone.txt traced.txt || fail "the outputs differ"
}
