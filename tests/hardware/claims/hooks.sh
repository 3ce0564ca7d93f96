# shellcheck shell=bash
# Every family of memory reaches the hooks from the runtime, with CUPTI attached and without.
for cupti in off memory; do
    traced --cupti $cupti "$PROGRAMS/callers" families >families.txt
    for memory in device pinned managed pitched async array virtual; do
        expect "$memory blocks hooked and freed, with --cupti $cupti" "$(
            ask "SELECT count(*) || ' ' || count(free_ns) FROM allocations WHERE memory = '$memory'"
        )" "10 10"
    done
    row "7 families, --cupti $cupti" "$(ask "$(<"$CLAIMS/coverage.sql")")"
done

traced "$PROGRAMS/callers" driver_entry_point >entry_point.txt
expect "blocks through cudaGetDriverEntryPoint" "$(figure allocations)" 1
row "through cudaGetDriverEntryPoint" hooked
