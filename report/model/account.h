/* Everything that a process held on a device, and how that compares with NVML's figure for it.
 * docs/accounting.md says where each part comes from. */
#ifndef GPUHEAP_REPORT_MODEL_ACCOUNT_H
#define GPUHEAP_REPORT_MODEL_ACCOUNT_H

#include "report/model/in_flight.h"
#include "report/model/libraries.h"
#include "report/model/nvml.h"

struct account {
    struct space *space;

    /* When levels_total() was at its highest. */
    struct levels peak;
    uint64_t peak_ns;
    uint64_t peak_libraries[LIBRARIES_KEPT]; /* their live bytes, by trace_libraries() */

    /* The reading of NVML with the most unexplained. There is none unless `reconciled`. */
    bool reconciled;
    uint64_t nvml_bytes;
    uint64_t nvml_ns;
    uint64_t unexplained;

    uint64_t moving; /* at the latest refusal, what other threads were getting or releasing */
    uint64_t peak_spilled;
    uint64_t peak_other_processes;
    struct nvml_process process;

    /* The pass's own. */
    struct levels before; /* after the last event on this device */
    uint64_t libraries[LIBRARIES_KEPT];
    uint64_t contexts, peak_contexts; /* how many */
    uint64_t context_bytes;           /* for each, by the device's free memory */
    uint64_t measured_code, static_data;
    uint64_t in_use_before; /* by anyone, before this process had allocated */
    uint64_t last_remainder;
    bool has_allocated;
    struct in_flight in_flight;
    GArray *unsettled; /* the readings whose remainder a call in flight may yet explain */
};

/* struct account, for each device that the process used. */
const GPtrArray *trace_accounts(const struct trace *trace);

/* Of a device on which anything has happened. */
const struct account *space_account(const struct space *space);

/* When the program took CUPTI for itself, or 0. If it did, nothing counts as `bypassed`. */
uint64_t trace_cupti_until(const struct trace *trace);

/* The names behind account.peak_libraries. */
const struct libraries *trace_libraries(const struct trace *trace);

/* What the process held on the device, as far as the trace explains it. */
static inline uint64_t levels_total(const struct levels *levels)
{
    return levels->reserved + levels->bypassed + levels->contexts + levels->code;
}

#define ACCOUNT_PARTS 9

struct account_parts {
    struct account_part {
        const char *key; /* public: it is in the JSON */
        const char *name;
        uint64_t bytes;
        const char *note; /* or empty */
    } list[ACCOUNT_PARTS];
};

/* They add up to levels_total(). */
struct account_parts account_parts(const struct levels *levels);

/* What it held that no allocation of the trace stands for, and that is no estimate either. */
static inline uint64_t account_unseen(const struct account *account)
{
    return account->unexplained + account->peak.bypassed;
}

/* Whether that is so much that a verdict must mention it. */
bool account_is_doubtful(const struct account *account);

#endif
