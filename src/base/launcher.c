#include "base/launcher.h"

#include <stdlib.h>
#include <string.h>

#include "base/environment.h"

#define MAX_DIGITS 9

/* The innermost first: torchrun and mpirun both run inside Slurm jobs. A batch script has a
 * SLURM_PROCID and a SLURM_NTASKS too, though it runs once, so only a step's size will do. */
static const struct launcher {
    const char *rank, *size;
} launchers[] = {
    {"RANK", "WORLD_SIZE"},
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"PMIX_RANK", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
};

static const char *number_in(const char *variable)
{
    const char *text = environment_value(variable);
    size_t digits = text ? strspn(text, "0123456789") : 0;

    return digits && digits <= MAX_DIGITS && !text[digits] ? text : NULL;
}

static const struct launcher *innermost(void)
{
    for (size_t i = 0; i < sizeof(launchers) / sizeof(*launchers); i++)
        if (number_in(launchers[i].rank))
            return &launchers[i];
    return NULL;
}

const char *launcher_rank(void)
{
    const struct launcher *launcher = innermost();

    return launcher ? environment_value(launcher->rank) : NULL;
}

bool launcher_leads(void)
{
    const char *rank = launcher_rank();

    return !rank || !strtoul(rank, NULL, 10);
}

unsigned launcher_size(void)
{
    const struct launcher *launcher = innermost();
    const char *size = launcher ? number_in(launcher->size) : NULL;

    return size ? (unsigned)strtoul(size, NULL, 10) : 0;
}
