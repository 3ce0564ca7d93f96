-- What the hooks saw reach the driver, against what CUPTI saw the driver do.
SELECT (SELECT count(*) || ' allocations, ' || count(nullif(cache_hit, 0)) || ' hits; '
        FROM allocations)
    || (SELECT count(*) FROM events WHERE kind = 'driver_alloc') || ' driver allocations hooked; CUPTI '
    || CASE value
           WHEN 'on' THEN
               (SELECT 'saw ' || count(*) || ', ' || count(correlation_id) || ' joined'
                FROM cupti_activity WHERE kind = 'memory' AND name = 'allocate')
           ELSE value
       END
FROM meta WHERE key = 'cupti';
