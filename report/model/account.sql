-- What account.c reads beside the events. ?1 is the end of the time range.

-- name: readings
SELECT time_ns, device, asked, pid, bytes FROM nvml_readings WHERE time_ns <= ?1 ORDER BY id;

-- CUPTI's allocations that no hooked call caused, with every release of their addresses. The
-- driver's pools are counted by their reserve. Up to ?2 the links to hooked calls were folded away.
--
-- A link can also be missed, when many threads race. So a record does not count if a hooked call
-- that has no record reserved the same address in the same second or one beside it.
-- name: bypassed
WITH records AS (
    SELECT start_ns, device, address, bytes, memory = 'static' AS is_static FROM cupti_activity
    WHERE kind = 'memory' AND name = 'allocate' AND correlation_id IS NULL
      AND memory IN ('device', 'array', 'static') AND start_ns > ?2 AND start_ns <= ?1),
calls AS (
    SELECT DISTINCT address, time_ns / 1000000000 + column1 AS second
    FROM event_rows CROSS JOIN (VALUES (-1), (0), (1))
    WHERE EXISTS (SELECT 1 FROM records WHERE NOT is_static)
      AND kind = (SELECT id FROM event_kinds WHERE name = 'driver_alloc')
      AND correlation NOT IN (SELECT correlation FROM activity_links)),
unlinked AS (
    SELECT records.* FROM records
    LEFT JOIN calls ON calls.address = records.address AND second = start_ns / 1000000000
    WHERE second IS NULL)
SELECT * FROM unlinked
UNION ALL
SELECT start_ns, device, address, 0, 0 FROM cupti_activity
WHERE EXISTS (SELECT 1 FROM unlinked) AND kind = 'memory' AND name = 'release' AND start_ns <= ?1
  AND address IN (SELECT address FROM unlinked)
ORDER BY 1;
