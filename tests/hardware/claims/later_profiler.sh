# shellcheck shell=bash
# A profiler that starts after gpuheap gets its records: from the CUPTI that gpuheap has loaded, and
# from another copy, as a wheel brings.
cupti=$(gpuheap info | sed -n 's/^CUPTI .*, \(\/.*\)/\1/p')
[ "$cupti" ] || fail "gpuheap finds no CUPTI"
copy=$(mktemp -d)
trap 'rm -r "$copy"' EXIT
cp "$cupti" "$copy"

got=$(traced "$PROGRAMS/later_profiler" "$cupti") || fail "a later profiler: $got"
expect "CUPTI" "$(ask "SELECT value FROM meta WHERE key = 'cupti'")" yielded
row "a later profiler gets" "$got"
got=$(traced "$PROGRAMS/later_profiler" "$copy/${cupti##*/}") || fail "with its own CUPTI: $got"
row "a later profiler, with a CUPTI of its own, gets" "$got"
