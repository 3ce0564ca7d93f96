/* The spool: a file that the program maps and appends to, and that the writer drains into a trace.
 *
 * It is a header, then at SPOOL_HEADER_BYTES a ring of `capacity` bytes. `head` and `tail` count
 * bytes from the start of the run; a position lies at `position % capacity`. The program copies a
 * record in and only then advances `head`, so everything below `head` is whole however the program
 * dies. The writer advances `tail` once what lies below it is committed. Records are multiples of 8
 * bytes and never wrap: a SPOOL_PAD fills the end of the ring.
 *
 * The last bytes of the header's pages are the writer's own notes, and the writer may grow the file
 * past the ring, for records that it cannot commit yet. The program touches neither.
 *
 * Starting: the program creates the trace as an empty file, and the spool as TRACE.spool or, under
 * --spool-dir, with a symbolic link of that name. It then sends the spool's absolute path to
 * `gpuheap run`, as base/run_socket.h says, for that to start a writer. Where there is no such
 * socket it starts `gpuheap SPOOL_WRITER_COMMAND PATH` itself, detached, with /dev/null as its
 * standard streams and no LD_PRELOAD.
 *
 * Ending: a normal exit sets `program_state`, wakes the writer, and waits for `writer_state` to
 * pass SPOOL_WRITER_RUNNING while `tail` or `progress` moves. After any other end, exec included,
 * the program's flock() on the spool is gone: its mapping, which children do not inherit, holds it.
 */
#ifndef GPUHEAP_FORMAT_SPOOL_H
#define GPUHEAP_FORMAT_SPOOL_H

#include <stdatomic.h>
#include <stdint.h>

#include "format/event.h"

#define SPOOL_MAGIC UINT64_C(0x6c6f6f7073686770) /* "pghspool" */
/* A later version only adds types of record and kinds of event, so that a writer can complete the
 * spools of all earlier ones. */
#define SPOOL_VERSION 2
#define SPOOL_HEADER_BYTES 8192
#define SPOOL_RECORD_MAX 16384
#define SPOOL_SUFFIX ".spool"
#define SPOOL_WRITER_COMMAND "write-trace"

enum spool_program_state {
    SPOOL_PROGRAM_RUNNING,
    SPOOL_PROGRAM_EXITED,  /* exit_status is set */
    SPOOL_PROGRAM_STOPPED, /* it stopped recording, and runs on */
};

enum spool_writer_state {
    SPOOL_WRITER_ABSENT,
    SPOOL_WRITER_RUNNING,
    SPOOL_WRITER_DONE,   /* or all that is left is to wait for a reader, with the rest safe here */
    SPOOL_WRITER_FAILED, /* writer_error is set; the program prints it, and waits no more */
};

#define SPOOL_WATCHED_DEVICES 64

/* How the program has the writer read NVML. It lists each device that it makes a context on. For a
 * reading at once, it raises `asked`, and waits until `answered` has that value or `absent` is set.
 * Both numbers are futexes. */
struct spool_nvml {
    _Atomic uint32_t asked;
    _Atomic uint32_t answered;
    _Atomic uint32_t absent;
    _Atomic uint32_t device_count;
    struct {
        int32_t ordinal;
        uint8_t uuid[16];
    } devices[SPOOL_WATCHED_DEVICES];
};

struct spool_header {
    /* Set before the writer starts. */
    uint64_t magic;
    uint32_t version;
    uint32_t pid;
    uint64_t capacity;
    uint64_t max_trace_bytes;
    uint64_t start_unix_ns;      /* the wall clock at time_ns 0 */
    uint64_t start_monotonic_ns; /* CLOCK_MONOTONIC at time_ns 0 */
    uint32_t flocked;            /* 0 where the file system has no flock(): watch the pid */
    char host[68];
    char trace[4096]; /* absolute */

    /* Written by the program. */
    _Alignas(64) _Atomic uint64_t head;
    _Atomic uint64_t lost;     /* events that are not in the ring */
    _Atomic uint32_t gap_open; /* frees may be among them, so live blocks are not known leaks */
    _Atomic uint32_t wake;     /* a futex: raised and woken when the writer should look */
    _Atomic uint32_t program_state;
    int32_t exit_status;
    _Atomic uint64_t end_ns; /* 0 unless it ended the recording itself */

    /* Written by the writer. */
    _Alignas(64) _Atomic uint64_t tail;
    _Atomic uint64_t progress; /* raised during long work that does not move the tail */
    _Atomic uint32_t writer_state;
    char writer_error[512];

    struct spool_nvml nvml;
};

/* Has the writer look at the spool now. Any thread of either process may call it. */
void spool_wake_writer(struct spool_header *header);

_Static_assert(sizeof(struct spool_header) <= SPOOL_HEADER_BYTES, "the header outgrew its pages");

enum spool_type {
    SPOOL_PAD,          /* no payload */
    SPOOL_EVENT,        /* struct event */
    SPOOL_META,         /* key, NUL, value, NUL; a later value replaces an earlier one */
    SPOOL_DEVICE,       /* struct spool_device */
    SPOOL_MODULE,       /* struct spool_module, before the first stack that uses it */
    SPOOL_STACK,        /* struct spool_stack, before the first event that uses it */
    SPOOL_ACTIVITY,     /* struct spool_activity */
    SPOOL_LINK,         /* struct spool_link, before or after the activities that it concerns */
    SPOOL_RANGE,        /* struct spool_range */
    SPOOL_GAP,          /* struct spool_gap */
    SPOOL_PYTHON_PLACE, /* struct spool_python_place, before the first stack that uses it */
    SPOOL_CELL,         /* struct spool_cell, after the places that it concerns */
};

/* Precedes each payload. */
struct spool_record {
    uint32_t size; /* with this header and the padding */
    uint32_t type;
};

struct spool_device {
    uint64_t total_bytes;
    uint8_t uuid[16];
    int32_t ordinal;
    char name[100];
};

/* If its file has been deleted, the program may save a copy as TRACE.spool.ID first. */
struct spool_module {
    uint32_t id; /* from 1 */
    uint32_t build_id_bytes;
    uint8_t build_id[64];
    char path[];
};

struct spool_python_place {
    uint32_t id;               /* from 1 */
    uint32_t line;             /* 0 when unknown */
    char function_then_file[]; /* each ends with a NUL */
};

/* A notebook's kernel made up this file name for the cell with this execution count. */
struct spool_cell {
    uint32_t number;
    char file[];
};

/* A frame in this module has the id of a Python place for its address. */
#define SPOOL_PYTHON_MODULE UINT64_MAX

/* A return address, as an address in its ELF file. Module 0 is code from no file. */
struct spool_frame {
    uint64_t address;
    uint64_t module;
};

struct spool_stack {
    uint32_t id; /* from 1 */
    uint32_t depth;
    struct spool_frame frames[]; /* innermost first, without gpuheap's own */
};

#define SPOOL_ACTIVITY_KINDS(X) \
    X(DRIVER, 1, "driver")      \
    X(MEMORY, 2, "memory")      \
    X(KERNEL, 3, "kernel")      \
    X(MEMCPY, 4, "memcpy")      \
    X(MEMSET, 5, "memset")

enum spool_activity_kind {
#define X(symbol, number, name) ACTIVITY_##symbol = (number),
    SPOOL_ACTIVITY_KINDS(X)
#undef X
};

/* A CUPTI activity record. Times are on the events' clock; 0 means that CUPTI had none. */
struct spool_activity {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t address;
    uint64_t bytes;
    uint32_t cupti_correlation;
    int32_t device; /* -1 when the record names none */
    uint32_t kind;
    uint32_t thread; /* 0 when the record names none */
    char name[];     /* a kernel's is mangled */
};

/* Ties CUPTI's id for a driver call to the correlation of the event that caused the call. */
struct spool_link {
    uint64_t correlation;
    uint64_t cupti_correlation;
};

enum spool_range_edge {
    SPOOL_RANGE_PUSH,  /* opens a range that covers its own thread */
    SPOOL_RANGE_START, /* opens a range that covers the process */
    SPOOL_RANGE_END,   /* closes either; has an empty name */
};

/* One end of an NVTX range. */
struct spool_range {
    uint64_t id;
    uint64_t time_ns;
    uint32_t thread;
    uint32_t edge;
    char name[];
};

/* Events between these times were lost. The checkpoint came just before this record: those events
 * of the gap that make the live blocks, the locks and the reserve right again. */
struct spool_gap {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t lost;
};

#endif
