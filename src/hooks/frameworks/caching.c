#include "hooks/frameworks/caching.h"

#include <fnmatch.h>
#include <link.h>
#include <string.h>

#include "base/environment.h"
#include "base/frameworks.h"
#include "driver/libraries.h"
#include "driver/loader.h"
#include "hooks/session.h"

void caching_yield_to_framework(void)
{
    const struct options *options = options_of_process();

    /* A program that links gpuheap has asked for its pool. */
    if (options->pool != POOL_OFF && !options->pool_named && loader_preloaded())
        session_stop_caching("%s", "");
}

static int has_name(struct dl_phdr_info *library, size_t size, void *pattern)
{
    (void)size;
    return !fnmatch(pattern, library->dlpi_name, 0);
}

void caching_look_for_frameworks(void)
{
    for (const struct framework *framework = framework_table; framework->name; framework++) {
        if (!framework->module || !framework->variable || framework->reports_pieces)
            continue;
        const char *value = environment_value(framework->variable);
        if ((!value || strcmp(value, framework->value) != 0) &&
            libraries_each(has_name, (void *)framework->module))
            caching_yield_to_framework();
    }
}
