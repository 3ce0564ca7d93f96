/* How much of each device every process holds: a file with a row for each, which the stand-in
 * driver writes and the stand-in NVML reads. It is the file of share=FILE. Without that setting it
 * is one for the user in /dev/shm, and each process has the whole capacity to itself.
 *
 * A process holds a lock on its row, so the row of one that has died no longer counts. */
#ifndef GPUHEAP_SIM_USAGE_H
#define GPUHEAP_SIM_USAGE_H

#include <stdatomic.h>

#include "sim/settings.h"

#define USAGE_ROWS 1024

/* Devices have the machine's numbers here, whatever CUDA_VISIBLE_DEVICES says. */
struct usage_row {
    _Atomic int pid;
    _Atomic int contexts[SIM_MAX_DEVICES];
    _Atomic uint64_t bytes[SIM_MAX_DEVICES];
};

struct usage_table {
    _Atomic int count; /* of rows that were ever used */
    struct usage_row rows[USAGE_ROWS];
};

struct usage {
    int file;
    struct usage_table *table; /* NULL while closed */
};

/* Both set errno when they fail. */
bool usage_open(struct usage *usage, const struct sim_settings *settings);
struct usage_row *usage_join(struct usage *usage);
void usage_close(struct usage *usage);

/* Whether a process holds this row through another opening of the file. */
bool usage_is_held(const struct usage *usage, int row);

/* Keeps other processes from taking memory between a look at the rows and a change. */
void usage_lock(const struct usage *usage);
void usage_unlock(const struct usage *usage);

#endif
