/* What a trace's meta table says of --track-use. The events are in event.h. */
#ifndef GPUHEAP_FORMAT_USE_H
#define GPUHEAP_FORMAT_USE_H

/* Absent without the option. */
#define USE_KEY "track_use"
#define USE_ON "on"
#define USE_OLD_DRIVER "old_driver"

/* When the blocks that were still live last had their uses recorded. Without it, never. */
#define USE_CHECKPOINT_KEY "use_checkpoint"
#define USE_AT_EXIT "exit"
#define USE_AT_FAILURE "out_of_memory"

/* Present if any block may have been used unseen, so that nothing must be concluded. */
#define USE_WITHHELD_KEY "use_withheld"
#define USE_MISSED_LAUNCHES "missed_launches"
#define USE_UNKNOWN_CALL "unknown_call"
#define USE_HOST_UNREADABLE "host_unreadable"
#define USE_TOO_MANY_TABLES "too_many_tables"
#define USE_NO_HOST_MEMORY "no_host_memory"

#endif
