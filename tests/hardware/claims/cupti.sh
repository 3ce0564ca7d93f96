# shellcheck shell=bash
# Under the runtime API, each block that the driver made is joined to CUPTI's record of it.
traced "$PROGRAMS/callers" mixed_sizes >output.txt
expect "CUPTI" "$(ask "SELECT value FROM meta WHERE key = 'cupti'")" on
hooked=$(ask "SELECT count(*) FROM events WHERE kind = 'driver_alloc'")
joined=$(ask "SELECT count(*) FROM events AS e JOIN cupti_activity AS c USING (correlation_id, address)
              WHERE e.kind = 'driver_alloc' AND c.name = 'allocate'")
row "driver allocations hooked / joined to CUPTI" "$hooked / $joined"
row "memory records that joined no event" \
    "$(ask "SELECT count(*) FROM cupti_activity WHERE kind = 'memory' AND correlation_id IS NULL")"
row "driver records under a runtime call / with our id" \
    "$(ask "SELECT count(*) || ' / ' || count(correlation_id) FROM cupti_activity WHERE kind = 'driver'")"
((hooked > 0)) || fail "no allocation was hooked"
expect "joined allocations" "$joined" "$hooked"

# A hit that CUPTI reported would be one record more at its block's address.
expect "records at the addresses of our blocks" "$(
    ask "SELECT count(*) FROM cupti_activity WHERE name = 'allocate'
         AND address IN (SELECT address FROM allocations)"
)" "$hooked"
row "CUPTI records for $(figure cache_hits) cache hits" none
