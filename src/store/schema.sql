-- A trace, format 1. The views at the end, `devices` and `gaps` are public:
-- they may gain columns and never lose one.
-- The other tables serve them and src/store. Times are nanoseconds since recording began.

PRAGMA application_id = 1735423336; -- "gpuh"
PRAGMA user_version = 1;

CREATE TABLE properties (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- One row, committed with the data, so that any process can take over from a writer that died.
CREATE TABLE progress (
    spool_position INTEGER NOT NULL DEFAULT 0,
    last_id INTEGER NOT NULL DEFAULT 0,
    last_alloc_id INTEGER NOT NULL DEFAULT 0,
    last_event_ns INTEGER NOT NULL DEFAULT 0,
    last_cupti_id INTEGER NOT NULL DEFAULT 0,
    end_ns INTEGER NOT NULL DEFAULT 0,
    lost INTEGER NOT NULL DEFAULT 0,    -- events that the program dropped
    damaged INTEGER NOT NULL DEFAULT 0  -- spool records that were not valid
);
INSERT INTO progress DEFAULT VALUES;

-- The names of the numbers in src/format/event.h and spool_format.h.
CREATE TABLE event_kinds (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE event_memories (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE event_reasons (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE activity_kinds (id INTEGER PRIMARY KEY, name TEXT NOT NULL);

-- Functions, files and kernels, each stored once.
CREATE TABLE names (id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, name TEXT NOT NULL);
CREATE INDEX names_by_hash ON names (hash);

-- Events, as in struct event. An alloc or driver_alloc whose free came soon after it shares its row
-- with that free, in the end_ columns. A later free has a row of its own, so rows are only appended.
CREATE TABLE event_rows (
    id INTEGER PRIMARY KEY,
    kind INTEGER,
    traits INTEGER,      -- flags | memory << 8 | reason << 16
    time_ns INTEGER,
    address INTEGER,
    bytes INTEGER,
    ref INTEGER,
    detail INTEGER,
    correlation INTEGER,
    thread INTEGER,
    stack INTEGER,
    device INTEGER,
    end_id INTEGER,      -- less id; NULL when the row holds one event
    end_traits INTEGER,
    end_ns INTEGER,      -- less time_ns
    end_detail INTEGER,
    end_correlation INTEGER,
    end_thread INTEGER,  -- less thread
    end_stack INTEGER
);
CREATE INDEX late_frees ON event_rows (ref) WHERE kind = 2;

CREATE TABLE modules (id INTEGER PRIMARY KEY, path TEXT NOT NULL, build_id TEXT NOT NULL);

-- A frame is a return address in its module's ELF file. It has one symbol for each function that
-- was inlined there, innermost first, and then one for the function that holds them.
-- In module -1 it is a line of Python, and its address is the number that the spool gave it.
CREATE TABLE frames (id INTEGER PRIMARY KEY, module_id INTEGER, address INTEGER);
CREATE INDEX frames_by_address ON frames (module_id, address);
CREATE TABLE symbols (
    frame_id INTEGER, level INTEGER, function_id INTEGER, file_id INTEGER, line INTEGER,
    PRIMARY KEY (frame_id, level)
) WITHOUT ROWID;
CREATE TABLE stack_entries (
    stack_id INTEGER, depth INTEGER, frame_id INTEGER, level INTEGER,
    PRIMARY KEY (stack_id, depth)
) WITHOUT ROWID;

-- cupti_id is CUPTI's own correlation id, widened so that it does not wrap at 32 bits.
CREATE TABLE activity_rows (
    id INTEGER PRIMARY KEY, kind INTEGER, name_id INTEGER, start_ns INTEGER, duration_ns INTEGER,
    device INTEGER, address INTEGER, bytes INTEGER, thread INTEGER, cupti_id INTEGER
);
CREATE TABLE activity_links (cupti_id INTEGER PRIMARY KEY, correlation INTEGER NOT NULL);

CREATE TABLE range_rows (
    id INTEGER PRIMARY KEY, name TEXT, thread INTEGER, start_ns INTEGER, end_ns INTEGER
);

CREATE TABLE devices (device INTEGER PRIMARY KEY, name TEXT, uuid TEXT, total_bytes INTEGER);

-- Periods in which events were lost.
CREATE TABLE gaps (start_ns INTEGER, end_ns INTEGER, lost INTEGER);

-- What folding leaves of old events; see src/store/fold.h. Periods are aligned to their width.
CREATE TABLE fold_progress (
    until_id INTEGER NOT NULL DEFAULT 0,
    until_ns INTEGER NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0, -- events up to until_id that are still there
    total_width_ns INTEGER NOT NULL DEFAULT 1000000,
    level_width_ns INTEGER NOT NULL DEFAULT 1000000
);
INSERT INTO fold_progress DEFAULT VALUES;

-- For each device and class of memory: its levels at until_id, and the events worth keeping whole.
CREATE TABLE fold_gauges (
    device INTEGER, memory INTEGER, live INTEGER, reserved INTEGER,
    peak_live INTEGER, peak_live_id INTEGER, peak_reserved INTEGER, peak_reserved_id INTEGER,
    oom_id INTEGER,
    PRIMARY KEY (device, memory)
) WITHOUT ROWID;

CREATE TABLE fold_totals (
    start_ns INTEGER, kind INTEGER, traits INTEGER, device INTEGER, stack INTEGER,
    count INTEGER, bytes INTEGER, detail INTEGER, lifetime_ns INTEGER,
    PRIMARY KEY (start_ns, kind, traits, device, stack)
) WITHOUT ROWID;

CREATE TABLE fold_levels (
    start_ns INTEGER, device INTEGER, memory INTEGER,
    live_min INTEGER, live_max INTEGER, live_end INTEGER,
    reserved_max INTEGER, reserved_end INTEGER, used_max INTEGER,
    PRIMARY KEY (start_ns, device, memory)
) WITHOUT ROWID;

CREATE VIEW meta AS SELECT key, value FROM properties;

CREATE VIEW events AS
SELECT e.id, time_ns,
       (SELECT name FROM event_kinds WHERE id = kind) AS kind,
       thread, device, address, bytes,
       nullif(stack, 0) AS stack_id,
       correlation AS correlation_id,
       (SELECT name FROM event_memories WHERE id = traits >> 8 & 255) AS memory,
       (SELECT nullif(name, '') FROM event_reasons WHERE id = traits >> 16) AS reason,
       CASE WHEN kind = 1 THEN e.id WHEN kind IN (2, 3, 4) THEN nullif(ref, 0) END
           AS allocation_id,
       CASE WHEN kind = 8 THEN e.id WHEN kind IN (1, 9) THEN nullif(ref, 0) END
           AS driver_alloc_id
FROM event_rows AS e
UNION ALL
SELECT e.id + end_id, time_ns + end_ns,
       (SELECT name FROM event_kinds WHERE id = kind + 1),
       thread + end_thread, device, address, bytes,
       nullif(end_stack, 0),
       end_correlation,
       (SELECT name FROM event_memories WHERE id = end_traits >> 8 & 255),
       (SELECT nullif(name, '') FROM event_reasons WHERE id = end_traits >> 16),
       CASE WHEN kind = 1 THEN e.id END,
       CASE WHEN kind = 8 THEN e.id END
FROM event_rows AS e WHERE end_id IS NOT NULL;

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

CREATE VIEW cupti_activity AS
SELECT (SELECT name FROM activity_kinds WHERE id = a.kind) AS kind,
       (SELECT name FROM names WHERE id = a.name_id) AS name,
       a.start_ns, a.start_ns + a.duration_ns AS end_ns, a.device, a.bytes,
       l.correlation AS correlation_id,
       a.address, a.thread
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
