-- What the analysis reads beside the events. Except in `frames`, ?1 and ?2 bound the time range,
-- and ?3 is the trace's end.

-- name: frames
SELECT function, file, line, module, address FROM stack_frames WHERE stack_id = ?1 ORDER BY depth;

-- name: devices
SELECT device, name, uuid, total_bytes FROM devices ORDER BY device;

-- name: ranges
SELECT name, start_ns, coalesce(end_ns, ?3), coalesce(thread, 0) FROM ranges
WHERE start_ns <= ?2 AND coalesce(end_ns, ?3) >= ?1 ORDER BY start_ns, id;

-- name: device_work
SELECT kind, coalesce(name, kind), start_ns, end_ns, device FROM cupti_activity
WHERE kind IN ('kernel', 'memcpy', 'memset') AND start_ns > 0 AND start_ns BETWEEN ?1 AND ?2
ORDER BY start_ns;

-- The stacks whose allocations hold tensors.
-- name: segment_stacks
SELECT DISTINCT coalesce(stack_id, 0) FROM allocations
WHERE id IN (SELECT allocation_id FROM suballocations);

-- The kernels, copies and fills that touch the range.
-- name: activity
SELECT kind = 'kernel', coalesce(nullif(name, ''), kind), start_ns, end_ns, device, bytes
FROM cupti_activity
WHERE kind IN ('kernel', 'memcpy', 'memset') AND end_ns >= ?1 AND start_ns <= ?2;

-- name: gaps
SELECT start_ns, end_ns FROM gaps WHERE end_ns >= ?1 AND start_ns <= ?2;

-- name: missing_lines
SELECT module, reason FROM missing_lines;
