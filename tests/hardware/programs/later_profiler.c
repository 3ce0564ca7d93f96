/* later_profiler LIBRARY: uses the device, then profiles a fill through that CUPTI. */
#include <cupti.h>
#include <dlfcn.h>

#include "tests/programs/behaviour/cases.h"

#define CUPTI(name) ((__typeof__(name) *)dlsym(library, #name))
#define BUFFER_BYTES MIB

static void *library;
static int fills;

static void CUPTIAPI ignore(void *data, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void *details)
{
    (void)data, (void)domain, (void)id, (void)details;
}

static void CUPTIAPI give(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *buffer = malloc(BUFFER_BYTES);
    *bytes = BUFFER_BYTES;
    *max_records = 0;
}

static void CUPTIAPI take(CUcontext context, uint32_t stream, uint8_t *buffer, size_t bytes,
                          size_t valid)
{
    (void)context, (void)stream, (void)bytes;
    for (CUpti_Activity *record = NULL; !CUPTI(cuptiActivityGetNextRecord)(buffer, valid, &record);)
        fills += record->kind == CUPTI_ACTIVITY_KIND_MEMSET;
    free(buffer);
}

int main(int argc, char **argv)
{
    CUpti_SubscriberHandle subscriber;

    churn();
    EXPECT(argc == 2 && (library = dlopen(argv[1], RTLD_NOW)));
    OK(CUPTI(cuptiSubscribe)(&subscriber, ignore, NULL));
    OK(CUPTI(cuptiActivityRegisterCallbacks)(give, take));
    OK(CUPTI(cuptiActivityEnable)(CUPTI_ACTIVITY_KIND_MEMSET));
    churn();
    OK(CUPTI(cuptiActivityFlushAll)(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED));
    printf("%d of %d fills\n", fills, ROUNDS);
    return fills != ROUNDS;
}
