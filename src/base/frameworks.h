/* The frameworks that keep freed memory for themselves, and how to tell each not to. */
#ifndef GPUHEAP_BASE_FRAMEWORKS_H
#define GPUHEAP_BASE_FRAMEWORKS_H

#include <stdbool.h>

struct framework {
    const char *name;
    const char *variable, *value; /* NULL where only the program can turn the cache off */
    const char *remedy;           /* and how it does so */
    /* Patterns for a frame that shows the cache asking for a segment. NULL matches nothing. */
    const char *module, *function;
    bool reports_pieces; /* the hooks hear of each piece that its cache cuts */
};

/* Ends with an entry whose name is NULL. */
extern const struct framework framework_table[];

#endif
