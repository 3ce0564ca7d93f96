-- The tables of a trace. `devices` and `gaps` are public, like the views of views.sql. The others
-- serve those and src/store. Times are nanoseconds since recording began.
--
-- This also runs after the steps in migrations/, so only a change to an existing table needs a step.

CREATE TABLE IF NOT EXISTS properties (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- One row, committed with the data, so that any process can take over from a writer that died.
CREATE TABLE IF NOT EXISTS progress (
    spool_position INTEGER NOT NULL DEFAULT 0,
    last_id INTEGER NOT NULL DEFAULT 0,
    last_alloc_id INTEGER NOT NULL DEFAULT 0,
    last_event_ns INTEGER NOT NULL DEFAULT 0,
    last_cupti_id INTEGER NOT NULL DEFAULT 0,
    end_ns INTEGER NOT NULL DEFAULT 0,
    lost INTEGER NOT NULL DEFAULT 0,    -- events that the program dropped
    damaged INTEGER NOT NULL DEFAULT 0  -- spool records that were not valid
);
INSERT OR IGNORE INTO progress (rowid) VALUES (1);

-- The names of the numbers in src/format. A kind has the level of the block that it opens and of the
-- one that its ref names, as in enum event_level, or 0.
CREATE TABLE IF NOT EXISTS event_kinds (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, opens_level INTEGER, ref_level INTEGER
);
CREATE TABLE IF NOT EXISTS event_frameworks (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS event_memories (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS event_reasons (id INTEGER PRIMARY KEY, name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS activity_kinds (id INTEGER PRIMARY KEY, name TEXT NOT NULL);

-- Functions, files and kernels, each stored once.
CREATE TABLE IF NOT EXISTS names (
    id INTEGER PRIMARY KEY, hash INTEGER NOT NULL, name TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS names_by_hash ON names (hash);

-- Events, as in struct event. One that opens a block shares its row with the one that closes it, in
-- the end_ columns, if that came soon. A later one has a row of its own, so rows are only appended.
CREATE TABLE IF NOT EXISTS event_rows (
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
CREATE INDEX IF NOT EXISTS late_frees ON event_rows (ref) WHERE kind = 2;
CREATE INDEX IF NOT EXISTS late_subfrees ON event_rows (ref) WHERE kind = 14;

CREATE TABLE IF NOT EXISTS modules (
    id INTEGER PRIMARY KEY, path TEXT NOT NULL, build_id TEXT NOT NULL,
    no_lines TEXT -- why its frames have no source lines, or NULL
);

-- A frame is a return address in its module's ELF file. It has one symbol for each function that
-- was inlined there, innermost first, and then one for the function that holds them.
-- In module -1 it is a line of Python, and its address is the number that the spool gave it.
CREATE TABLE IF NOT EXISTS frames (id INTEGER PRIMARY KEY, module_id INTEGER, address INTEGER);
CREATE INDEX IF NOT EXISTS frames_by_address ON frames (module_id, address);
CREATE TABLE IF NOT EXISTS symbols (
    frame_id INTEGER, level INTEGER, function_id INTEGER, file_id INTEGER, line INTEGER,
    PRIMARY KEY (frame_id, level)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS stack_entries (
    stack_id INTEGER, depth INTEGER, frame_id INTEGER, level INTEGER,
    PRIMARY KEY (stack_id, depth)
) WITHOUT ROWID;

-- The entry of each stack that reports blame; see src/store/sites.h.
CREATE TABLE IF NOT EXISTS stack_sites (stack_id INTEGER PRIMARY KEY, depth INTEGER NOT NULL);

-- cupti_id is CUPTI's own correlation id, widened so that it does not wrap at 32 bits.
CREATE TABLE IF NOT EXISTS activity_rows (
    id INTEGER PRIMARY KEY, kind INTEGER, name_id INTEGER, start_ns INTEGER, duration_ns INTEGER,
    device INTEGER, address INTEGER, bytes INTEGER, thread INTEGER, cupti_id INTEGER,
    memory_id INTEGER -- in `names`
);
CREATE TABLE IF NOT EXISTS activity_links (
    cupti_id INTEGER PRIMARY KEY, correlation INTEGER NOT NULL
);

CREATE TABLE IF NOT EXISTS range_rows (
    id INTEGER PRIMARY KEY, name TEXT, thread INTEGER, start_ns INTEGER, end_ns INTEGER
);

CREATE TABLE IF NOT EXISTS devices (
    device INTEGER PRIMARY KEY, name TEXT, uuid TEXT, total_bytes INTEGER
);

-- What NVML said that each process held on a device; see src/store/nvml.h. The rows of one reading
-- have one time. `asked` is 1 if the program stood still for it. In a container, `pid` may be the
-- host's number for the process.
CREATE TABLE IF NOT EXISTS nvml_readings (
    id INTEGER PRIMARY KEY, time_ns INTEGER, device INTEGER, asked INTEGER, pid INTEGER,
    bytes INTEGER
);

-- Periods in which events were lost.
CREATE TABLE IF NOT EXISTS gaps (start_ns INTEGER, end_ns INTEGER, lost INTEGER);

-- What folding leaves of old events; see src/store/fold.h. Periods are aligned to their width.
CREATE TABLE IF NOT EXISTS fold_progress (
    until_id INTEGER NOT NULL DEFAULT 0,
    until_ns INTEGER NOT NULL DEFAULT 0,
    kept INTEGER NOT NULL DEFAULT 0, -- events up to until_id that are still there
    total_width_ns INTEGER NOT NULL DEFAULT 1000000,
    level_width_ns INTEGER NOT NULL DEFAULT 1000000
);
INSERT OR IGNORE INTO fold_progress (rowid) VALUES (1);

-- The marks of enum event_fold, for each device and class of memory. A row with a level has that
-- level's bytes at until_id, and the event of its peak. A row with a kind has that kind's mark.
CREATE TABLE IF NOT EXISTS fold_marks (
    device INTEGER, memory INTEGER, level INTEGER, kind INTEGER,
    bytes INTEGER, peak INTEGER, event_id INTEGER,
    PRIMARY KEY (device, memory, level, kind)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS fold_totals (
    start_ns INTEGER, kind INTEGER, traits INTEGER, device INTEGER, stack INTEGER,
    count INTEGER, bytes INTEGER, detail INTEGER, lifetime_ns INTEGER, largest INTEGER,
    PRIMARY KEY (start_ns, kind, traits, device, stack)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS fold_levels (
    start_ns INTEGER, device INTEGER, memory INTEGER,
    live_min INTEGER, live_max INTEGER, live_end INTEGER,
    reserved_max INTEGER, reserved_end INTEGER, used_max INTEGER,
    tensor_min INTEGER, tensor_max INTEGER, tensor_end INTEGER,
    PRIMARY KEY (start_ns, device, memory)
) WITHOUT ROWID;
