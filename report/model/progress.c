#include "report/model/progress.h"

#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"

#define PATIENCE_NS (500 * NS_PER_MS)
#define INTERVAL_NS (100 * NS_PER_MS)

struct progress progress_begin(unsigned parts)
{
    return (struct progress){
        .parts = parts,
        .next_ns = clock_ns(CLOCK_MONOTONIC) + PATIENCE_NS,
        .terminal = isatty(STDERR_FILENO),
    };
}

void progress_update(struct progress *progress, double fraction)
{
    uint64_t now = clock_ns(CLOCK_MONOTONIC);

    if (!progress->terminal || now < progress->next_ns)
        return;
    progress->next_ns = now + INTERVAL_NS;
    progress->shown = true;
    fprintf(stderr, "\rgpuheap: reading events, %3.0f%%",
            100 * (progress->part + (fraction < 1 ? fraction : 1)) / progress->parts);
}

void progress_end(struct progress *progress)
{
    if (progress->shown)
        fputs("\r\033[K", stderr);
    progress->shown = false;
}
