# shellcheck shell=bash
# Each pool keeps every block's data, and saves most of the driver's calls.
for pool in blocks arena; do
    traced --pool $pool "$PROGRAMS/callers" mixed_sizes >$pool.txt
    expect "the pool in use" "$(ask "SELECT value FROM meta WHERE key = 'pool'")" $pool
    expect "allocations" "$(figure allocations)" 400
    expect "leaked bytes" "$(figure leaked_bytes)" 0
    (($(figure cache_hits) > 200)) || fail "--pool $pool had only $(figure cache_hits) hits"
    row "--pool $pool" "data intact; $(figure cache_hits) of 400 allocations were hits"
done
expect "the arena's chunks" "$(ask "SELECT count(*) > 0 FROM events WHERE kind = 'alloc'
                                    AND driver_alloc_id IS NULL")" 1
