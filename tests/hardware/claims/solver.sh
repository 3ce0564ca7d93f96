# shellcheck shell=bash
# The demonstration gives the same result, and gives it sooner while every call is recorded.
milliseconds() {
    sed -n 's/.* steps in \([0-9]*\) ms.*/\1/p' "$1"
}

result() {
    sed 's/.* ms; \([^,]*\).*/\1/' "$1"
}

"$PROGRAMS/solver" >alone.txt
traced "$PROGRAMS/solver" >traced.txt
before=$(milliseconds alone.txt) after=$(milliseconds traced.txt)
row "solver: alone / cached and recorded" "$before / $after ms"
row "solver: what was seen" "$(ask "$(<"$CLAIMS/coverage.sql")")"
expect "the result" "$(result traced.txt)" "$(result alone.txt)"
row "solver: the result, alone and cached" "same: $(result traced.txt)"

expect "allocations" "$(figure allocations)" 12482
expect "leaked bytes" "$(figure leaked_bytes)" $((40 * 4 << 20))
expect "lost events" "$(figure lost_events)" 0
(($(figure cache_hits) > 12400)) || fail "only $(figure cache_hits) allocations were cache hits"
# The simulated device's times are a model, and follow the host's load.
[ "$SIMULATED" ] || ((after < before)) || fail "it is no faster under gpuheap"

gpuheap summary trace.sqlite >summary.txt
grep -q 'residual_norm.* at solver\.cu:[0-9]' summary.txt || fail "the leak's line is not named"
gpuheap report trace.sqlite -o report.html
grep -qi '</html>' report.html || fail "the report is not whole"
row "solver: summary and report" "the leak's line is named; the report has $(wc -c <report.html) bytes"
