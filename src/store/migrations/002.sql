-- From format 1 to 2: suballocations, sites, and folding by the table of kinds.

ALTER TABLE event_kinds ADD opens_level INTEGER;
ALTER TABLE event_kinds ADD ref_level INTEGER;

ALTER TABLE activity_rows ADD memory_id INTEGER;

ALTER TABLE modules ADD no_lines TEXT;

-- Format 1 kept only the sum, so the mean is the most that is known to have been reached.
ALTER TABLE fold_totals ADD largest INTEGER;
UPDATE fold_totals SET largest = bytes / count;

ALTER TABLE fold_levels ADD tensor_min INTEGER DEFAULT 0;
ALTER TABLE fold_levels ADD tensor_max INTEGER DEFAULT 0;
ALTER TABLE fold_levels ADD tensor_end INTEGER DEFAULT 0;

-- Level 1 is reservations and 2 allocations, and kind 7 is oom.
CREATE TABLE fold_marks (
    device INTEGER, memory INTEGER, level INTEGER, kind INTEGER,
    bytes INTEGER, peak INTEGER, event_id INTEGER,
    PRIMARY KEY (device, memory, level, kind)
) WITHOUT ROWID;
INSERT INTO fold_marks
SELECT device, memory, 1, 0, reserved, peak_reserved, peak_reserved_id FROM fold_gauges
UNION ALL SELECT device, memory, 2, 0, live, peak_live, peak_live_id FROM fold_gauges
UNION ALL SELECT device, memory, 0, 7, 0, 0, oom_id FROM fold_gauges WHERE oom_id;
DROP TABLE fold_gauges;
