-- The public views of a trace: they may gain columns and never lose one. A migration makes them
-- anew. Levels and kinds are the numbers of src/format/event.h.

CREATE VIEW meta AS SELECT key, value FROM properties;

CREATE VIEW events AS
SELECT e.id, time_ns, k.name AS kind, thread, device, address, bytes,
       nullif(stack, 0) AS stack_id,
       correlation AS correlation_id,
       (SELECT name FROM event_memories WHERE id = traits >> 8 & 255) AS memory,
       (SELECT nullif(name, '') FROM event_reasons WHERE id = traits >> 16) AS reason,
       CASE 2 WHEN opens_level THEN e.id WHEN ref_level THEN nullif(ref, 0) END AS allocation_id,
       CASE 1 WHEN opens_level THEN e.id WHEN ref_level THEN nullif(ref, 0) END AS driver_alloc_id,
       CASE 3 WHEN opens_level THEN e.id WHEN ref_level THEN nullif(ref, 0) END AS suballocation_id
FROM event_rows AS e LEFT JOIN event_kinds AS k ON k.id = e.kind
UNION ALL
SELECT e.id + end_id, time_ns + end_ns, k.name, thread + end_thread, device, address, bytes,
       nullif(end_stack, 0),
       end_correlation,
       (SELECT name FROM event_memories WHERE id = end_traits >> 8 & 255),
       (SELECT nullif(name, '') FROM event_reasons WHERE id = end_traits >> 16),
       CASE ref_level WHEN 2 THEN e.id END,
       CASE ref_level WHEN 1 THEN e.id END,
       CASE ref_level WHEN 3 THEN e.id END
FROM event_rows AS e LEFT JOIN event_kinds AS k ON k.id = e.kind + 1 WHERE end_id IS NOT NULL;

-- A block that went with its context (reason 6) after the last allocation was never freed: a
-- cudaDeviceReset at exit hides no leak.
CREATE VIEW allocations AS
SELECT a.id,
       (SELECT name FROM event_memories WHERE id = a.traits >> 8 & 255) AS memory,
       a.device, a.address, a.bytes,
       a.time_ns AS alloc_ns,
       CASE WHEN coalesce(a.end_traits, f.traits) >> 16 = 6
                 AND coalesce(a.id + a.end_id, f.id) > (SELECT last_alloc_id FROM progress)
            THEN NULL ELSE coalesce(a.time_ns + a.end_ns, f.time_ns) END AS free_ns,
       nullif(a.stack, 0) AS stack_id,
       a.traits & 1 AS cache_hit,
       a.detail AS block_bytes,
       a.thread,
       a.correlation AS correlation_id
FROM event_rows AS a
LEFT JOIN event_rows AS f ON a.end_id IS NULL AND f.kind = 2 AND f.ref = a.id
WHERE a.kind = 1;

-- What a framework's cache cut from an allocation: tensors.
CREATE VIEW suballocations AS
SELECT s.id, nullif(s.ref, 0) AS allocation_id,
       (SELECT name FROM event_frameworks WHERE id = s.detail) AS framework,
       s.device, s.address, s.bytes,
       s.time_ns AS alloc_ns,
       coalesce(s.time_ns + s.end_ns, f.time_ns) AS free_ns,
       nullif(s.stack, 0) AS stack_id
FROM event_rows AS s
LEFT JOIN event_rows AS f ON s.end_id IS NULL AND f.kind = 14 AND f.ref = s.id
WHERE s.kind = 13;

CREATE VIEW stack_frames AS
SELECT e.stack_id, e.depth,
       (SELECT name FROM names WHERE id = s.function_id) AS function,
       (SELECT name FROM names WHERE id = s.file_id) AS file,
       s.line,
       (SELECT path FROM modules WHERE id = f.module_id) AS module,
       CASE WHEN f.module_id IS NOT -1 THEN f.address END AS address
FROM stack_entries AS e
JOIN symbols AS s ON s.frame_id = e.frame_id AND s.level = e.level
JOIN frames AS f ON f.id = e.frame_id;

-- For each stack, the frame that reports blame.
CREATE VIEW sites AS
SELECT stack_id, function, file, line FROM stack_sites JOIN stack_frames USING (stack_id, depth);

-- Why a module gave no source line for some of its frames.
CREATE VIEW missing_lines AS
SELECT DISTINCT path AS module, no_lines AS reason FROM modules AS m
WHERE no_lines IS NOT NULL AND EXISTS (
    SELECT 1 FROM frames AS f WHERE module_id = m.id AND NOT EXISTS (
        SELECT 1 FROM symbols WHERE frame_id = f.id AND line IS NOT NULL));

CREATE VIEW cupti_activity AS
SELECT (SELECT name FROM activity_kinds WHERE id = a.kind) AS kind,
       (SELECT name FROM names WHERE id = a.name_id) AS name,
       a.start_ns, a.start_ns + a.duration_ns AS end_ns, a.device, a.bytes,
       l.correlation AS correlation_id,
       a.address, a.thread,
       (SELECT name FROM names WHERE id = a.memory_id) AS memory
FROM activity_rows AS a LEFT JOIN activity_links AS l USING (cupti_id);

-- NVTX ranges. thread is NULL for one that covers the process, end_ns for one that is still open.
CREATE VIEW ranges AS
SELECT id, name, thread, start_ns, end_ns FROM range_rows;

-- What the driver said was in use on a device, by any process.
CREATE VIEW samples AS
SELECT time_ns, device, bytes AS used_bytes, detail AS total_bytes FROM event_rows WHERE kind = 12;

-- The events that the size limit removed, by period and site.
CREATE VIEW folded_events AS
SELECT start_ns, min(start_ns + total_width_ns, until_ns + 1) AS end_ns,
       (SELECT name FROM event_kinds WHERE id = kind) AS kind,
       (SELECT name FROM event_memories WHERE id = traits >> 8 & 255) AS memory,
       device, nullif(stack, 0) AS stack_id, count, bytes
FROM fold_totals, fold_progress;
