-- What the analysis reads beside the events. The order is that of `enum query` in queries.h.

SELECT function, file, line, module, address FROM stack_frames WHERE stack_id = ?1 ORDER BY depth;

SELECT device, name, uuid, total_bytes FROM devices ORDER BY device;

-- ?1 and ?2 bound the time range, and ?3 is the trace's end.
SELECT name, start_ns, coalesce(end_ns, ?3), coalesce(thread, 0) FROM ranges
WHERE start_ns <= ?2 AND coalesce(end_ns, ?3) >= ?1 ORDER BY start_ns, id;

SELECT kind, name, start_ns, end_ns, device FROM cupti_activity
WHERE kind IN ('kernel', 'memcpy', 'memset') AND start_ns > 0 AND start_ns BETWEEN ?1 AND ?2
ORDER BY start_ns;

-- The stacks whose allocations hold tensors.
SELECT DISTINCT coalesce(stack_id, 0) FROM allocations
WHERE id IN (SELECT allocation_id FROM suballocations);
