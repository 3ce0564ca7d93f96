-- The kernels, copies and fills that touch a range of time.
SELECT kind = 'kernel', coalesce(nullif(name, ''), kind), start_ns, end_ns, device, bytes
FROM cupti_activity
WHERE kind IN ('kernel', 'memcpy', 'memset') AND end_ns >= ?1 AND start_ns <= ?2;
