-- The statements of src/store. Each runs from its "name:" line to its semicolon; see db.h.

-- name: set_property
INSERT OR REPLACE INTO properties VALUES (?, ?);
-- name: note_ending
UPDATE properties SET value = ?1
WHERE key = 'ended' AND value NOT IN (?1, 'stopped', 'running', 'exec');
-- name: properties
SELECT key, value FROM properties;
-- name: property
SELECT value FROM properties WHERE key = ?;

-- name: last_id
SELECT last_id FROM progress;
-- name: progress
SELECT spool_position, last_id, last_alloc_id, last_event_ns, last_cupti_id, end_ns, lost, damaged
FROM progress;
-- name: set_progress
UPDATE progress SET spool_position = ?, last_id = ?, last_alloc_id = ?, last_event_ns = ?,
                    last_cupti_id = ?, end_ns = ?, lost = ?, damaged = ?;

-- name: add_kind
INSERT OR REPLACE INTO event_kinds VALUES (?, ?, ?, ?);
-- name: add_framework
INSERT OR REPLACE INTO event_frameworks VALUES (?, ?);
-- name: add_memory
INSERT OR REPLACE INTO event_memories VALUES (?, ?);
-- name: add_reason
INSERT OR REPLACE INTO event_reasons VALUES (?, ?);
-- name: add_activity_kind
INSERT OR REPLACE INTO activity_kinds VALUES (?, ?);

-- name: find_name
SELECT id FROM names WHERE hash = ? AND name = ?;
-- name: add_name
INSERT INTO names (hash, name) VALUES (?, ?);

-- name: add_rows
INSERT OR IGNORE INTO event_rows VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?);
-- name: rows_after
SELECT copy_integers(?2, id, kind, traits, time_ns, address, bytes, ref, detail, correlation,
    thread, stack, device, end_id, end_traits, end_ns, end_detail,
    end_correlation, end_thread, end_stack)
FROM event_rows WHERE id > ?1 ORDER BY id;

-- name: add_device
INSERT OR REPLACE INTO devices VALUES (?, ?, ?, ?);
-- name: add_nvml_reading
INSERT INTO nvml_readings VALUES (NULL, ?, ?, ?, ?, ?);
-- name: remove_old_nvml_readings
DELETE FROM nvml_readings WHERE id < (
    SELECT id FROM nvml_readings WHERE id > ?1 AND time_ns > (
        SELECT time_ns FROM nvml_readings WHERE id = ?1)
    ORDER BY id LIMIT 1);
-- name: add_gap
INSERT INTO gaps VALUES (?, ?, ?);
-- name: lost_in_gaps
SELECT CAST(total(lost) AS INTEGER) FROM gaps;
-- name: add_activity
INSERT INTO activity_rows VALUES (NULL, ?1, nullif(?2, 0), nullif(?3, 0),
    CASE WHEN ?4 >= ?3 THEN ?4 - ?3 END, nullif(?5, -1), nullif(?6, 0), ?7, nullif(?8, 0), ?9,
    nullif(?10, 0));
-- name: add_link
INSERT OR REPLACE INTO activity_links VALUES (?, ?);
-- name: open_range
INSERT OR REPLACE INTO range_rows VALUES (?, ?, nullif(?, 0), ?, NULL);
-- name: close_range
UPDATE range_rows SET end_ns = max(start_ns, ?2) WHERE id = ?1 AND end_ns IS NULL;

-- name: add_module
INSERT OR IGNORE INTO modules (id, path, build_id) VALUES (?, ?, ?);
-- name: module
SELECT path, build_id FROM modules WHERE id = ?;
-- name: note_no_lines
UPDATE modules SET no_lines = ?2 WHERE id = ?1 AND no_lines IS NOT ?2;
-- name: build_ids
SELECT build_id FROM modules;
-- name: find_module
SELECT id FROM modules WHERE path = ?;
-- name: find_frame
SELECT id FROM frames WHERE module_id = ? AND address = ?;
-- name: add_frame
INSERT INTO frames (module_id, address) VALUES (?, ?);
-- name: add_resolved_frame
INSERT INTO frames (module_id) VALUES (?);
-- name: add_symbol
INSERT OR REPLACE INTO symbols VALUES (?, ?, nullif(?, 0), nullif(?, 0), nullif(?, 0));
-- name: add_stack_frame
INSERT OR IGNORE INTO stack_entries
SELECT ?1, ?2 + level, frame_id, level FROM symbols WHERE frame_id = ?3;
-- name: remove_stack
DELETE FROM stack_entries WHERE stack_id = ?;

-- name: rename_python_file
UPDATE symbols SET file_id = ?2
WHERE file_id = ?1 AND frame_id IN (SELECT id FROM frames WHERE module_id = -1);

-- name: stack_ids
SELECT DISTINCT stack_id FROM stack_entries;
-- name: entries_of_stack
SELECT frame_id, level FROM stack_entries WHERE stack_id = ? ORDER BY depth;
-- name: symbol
SELECT (SELECT name FROM names WHERE id = function_id), (SELECT name FROM names WHERE id = file_id),
       (SELECT path FROM frames AS f JOIN modules AS m ON m.id = module_id WHERE f.id = frame_id),
       line
FROM symbols WHERE frame_id = ? AND level = ?;
-- name: set_site
INSERT OR REPLACE INTO stack_sites VALUES (?, ?);

-- name: frames_without_lines
SELECT f.id, f.module_id, f.address FROM frames AS f
WHERE f.address IS NOT NULL AND f.module_id > 0
  AND NOT EXISTS (SELECT 1 FROM symbols WHERE frame_id = f.id AND line IS NOT NULL);
-- name: stacks_with_frame_changes
SELECT DISTINCT e.stack_id FROM stack_entries AS e
JOIN symbols AS s ON s.frame_id = e.frame_id AND s.level = e.level + 1
WHERE NOT EXISTS (SELECT 1 FROM stack_entries AS n
                  WHERE n.stack_id = e.stack_id AND n.depth = e.depth + 1 AND n.level = s.level);
-- name: frames_of_stack
SELECT frame_id FROM stack_entries WHERE stack_id = ? AND level = 0 ORDER BY depth;

-- name: fold_progress
SELECT until_id, until_ns, kept, total_width_ns, level_width_ns FROM fold_progress;
-- name: fold_totals
SELECT start_ns, min(start_ns + total_width_ns, until_ns + 1), kind, traits, device, stack,
       count, bytes, detail, lifetime_ns, largest
FROM fold_totals, fold_progress ORDER BY start_ns;
-- name: fold_levels
SELECT start_ns, min(start_ns + level_width_ns, until_ns + 1), device, memory,
       live_min, live_max, live_end, reserved_max, reserved_end, used_max,
       tensor_min, tensor_max, tensor_end
FROM fold_levels, fold_progress ORDER BY start_ns;
-- name: set_fold_progress
UPDATE fold_progress
SET until_id = ?, until_ns = ?, kept = ?, total_width_ns = ?, level_width_ns = ?;
-- name: fold_marks
SELECT device, memory, level, kind, bytes, peak, event_id FROM fold_marks;
-- name: set_fold_mark
INSERT OR REPLACE INTO fold_marks VALUES (?, ?, ?, ?, ?, ?, ?);

-- name: structural_faults
SELECT count(*) FROM pragma_quick_check WHERE quick_check != 'ok';
-- name: format
PRAGMA user_version;
-- name: drop_views
SELECT group_concat('DROP VIEW "' || replace(name, '"', '""') || '"', char(59))
FROM sqlite_master WHERE type = 'view' AND instr(?, 'CREATE VIEW ' || name || ' AS');
-- name: page_size
PRAGMA page_size;
-- name: page_count
PRAGMA page_count;
-- name: free_pages
PRAGMA freelist_count;

-- name: last_alloc_id
SELECT last_alloc_id FROM progress;
-- name: count_unfolded
SELECT last_id - until_id FROM progress, fold_progress;
-- name: first_row_after
SELECT coalesce(min(id), 1 << 62) FROM event_rows WHERE id > ?;
-- name: time_of_row_up_to
SELECT time_ns FROM event_rows WHERE id <= ? ORDER BY id DESC LIMIT 1;
-- name: remove_rows
DELETE FROM event_rows WHERE id <= ?;
-- name: remove_links
DELETE FROM activity_links WHERE cupti_id < coalesce(
    (SELECT cupti_id FROM activity_links WHERE correlation >= ? ORDER BY cupti_id LIMIT 1), 1 << 62);

-- name: count_activities
SELECT (SELECT max(id) FROM activity_rows) - (SELECT min(id) FROM activity_rows);
-- name: remove_activities
DELETE FROM activity_rows WHERE id < (SELECT min(id) FROM activity_rows) + ?;

-- name: count_ranges
SELECT count(*) FROM range_rows;
-- name: remove_ranges
DELETE FROM range_rows WHERE id IN (
    SELECT id FROM range_rows AS r
    WHERE end_ns IS NOT NULL AND NOT EXISTS (
        SELECT 1 FROM fold_marks CROSS JOIN event_rows AS e ON e.id = event_id
        WHERE e.time_ns BETWEEN r.start_ns AND r.end_ns)
    ORDER BY id LIMIT ?);
-- name: remove_any_ranges
DELETE FROM range_rows WHERE id IN (SELECT id FROM range_rows ORDER BY id LIMIT ?);

-- A period is doubled by adding each odd one to the even one before it. ?1 is the old width.

-- name: count_fold_totals
SELECT count(*) FROM fold_totals;
-- name: add_fold_total
INSERT INTO fold_totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (start_ns, kind, traits, device, stack) DO UPDATE
SET count = count + excluded.count, bytes = bytes + excluded.bytes,
    detail = detail + excluded.detail, lifetime_ns = lifetime_ns + excluded.lifetime_ns,
    largest = max(largest, excluded.largest);
-- name: odd_fold_totals
SELECT start_ns - ?1, kind, traits, device, stack, count, bytes, detail, lifetime_ns, largest
FROM fold_totals WHERE start_ns / ?1 % 2;
-- name: remove_odd_fold_totals
DELETE FROM fold_totals WHERE start_ns / ?1 % 2;

-- name: count_fold_levels
SELECT count(*) FROM fold_levels;
-- name: add_fold_level
INSERT INTO fold_levels VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (start_ns, device, memory) DO UPDATE
SET live_min = min(live_min, excluded.live_min), live_max = max(live_max, excluded.live_max),
    live_end = excluded.live_end, reserved_max = max(reserved_max, excluded.reserved_max),
    reserved_end = excluded.reserved_end, used_max = max(used_max, excluded.used_max),
    tensor_min = min(tensor_min, excluded.tensor_min),
    tensor_max = max(tensor_max, excluded.tensor_max), tensor_end = excluded.tensor_end;
-- name: odd_fold_levels
SELECT start_ns - ?1, device, memory, live_min, live_max, live_end, reserved_max, reserved_end,
       used_max, tensor_min, tensor_max, tensor_end
FROM fold_levels WHERE start_ns / ?1 % 2;
-- name: remove_odd_fold_levels
DELETE FROM fold_levels WHERE start_ns / ?1 % 2;
