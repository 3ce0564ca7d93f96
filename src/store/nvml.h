/* Reads from NVML what each process holds on the program's devices. This runs on a thread of the
 * writer: NVML starts threads and opens files that do not belong in the program, and its calls can
 * take long. It reads every second, and at once when the program asks (see format/spool.h). */
#ifndef GPUHEAP_STORE_NVML_H
#define GPUHEAP_STORE_NVML_H

#include "store/db.h"
#include "store/spool.h"

struct nvml_watch;

/* The spool must stay open until nvml_watch_stop(). The other functions accept NULL. */
struct nvml_watch *nvml_watch_start(struct spool *spool);
void nvml_watch_stop(struct nvml_watch *watch);

/* Adds the readings that are not committed yet to the open transaction. */
void nvml_watch_store(struct nvml_watch *watch, struct db *db);

/* Those that were last stored are now committed. */
void nvml_watch_committed(struct nvml_watch *watch);

#endif
