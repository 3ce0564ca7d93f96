/* A profiler, which makes CUPTI's calls in the order of PyTorch's. It is built as a library that is
 * linked to CUPTI, as PyTorch is, and with LOOKS_UP as one that uses dlsym(), as JAX does. */
#include <cuda.h>
#include <cupti.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#ifdef LOOKS_UP
#define CUPTI(name) ((__typeof__(name) *)dlsym(dlopen("libcupti.so.13", RTLD_NOW), #name))
#else
#define CUPTI(name) name
#endif

static uint64_t room[4096];
static int fills, others, foreign_buffers;
static uint64_t last_end_ns;

static void CUPTIAPI give(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = (uint8_t *)room;
    *bytes = sizeof(room);
    *max_records = 0;
}

static void CUPTIAPI take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                          size_t valid)
{
    CUpti_Activity *record = NULL;

    (void)context, (void)stream, (void)bytes;
    foreign_buffers += buffer != (uint8_t *)room;
    while (buffer == (uint8_t *)room &&
           !CUPTI(cuptiActivityGetNextRecord)(buffer, valid, &record)) {
        if (record->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
            fills++;
            last_end_ns = ((CUpti_ActivityMemset4 *)record)->end;
        } else {
            others++;
        }
    }
}

/* Prints all that the profiler gets while `work` runs, and from which file. */
void profile(void (*work)(void))
{
    CUpti_SubscriberHandle subscriber;
    CUptiResult subscribed = CUPTI(cuptiSubscribe)(&subscriber, NULL, NULL);
    time_t before = time(NULL);
    Dl_info file;

    CUPTI(cuptiActivityRegisterCallbacks)(give, take);
    CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET);
    work();
    CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    printf("subscribed: %d, fills: %d, others: %d, foreign buffers: %d, wall clock: %d\n",
           subscribed, fills, others, foreign_buffers,
           last_end_ns / 1000000000 >= (uint64_t)before);
    if (dladdr(CUPTI(cuptiGetVersion), &file))
        puts(file.dli_fname);
}
