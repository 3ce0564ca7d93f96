/* The declarations in PTX: the parameters of kernels, and variables. */
#include <stdlib.h>
#include <string.h>

#include "sim/driver/code.h"

#define SPACE " \t\r\n"
#define NAME_END SPACE "()[],;="

struct declaration {
    const char *name;
    size_t length, size, alignment;
};

static bool take(const char **at, const char *word)
{
    *at += strspn(*at, SPACE);
    if (strncmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static size_t take_number(const char **at)
{
    char *end;
    size_t number = strtoul(*at, &end, 10);

    *at = end;
    return number;
}

/* Reads what follows `.param` or `.global`, such as `.align 8 .b8 name[24]`. An alignment after the
 * type is that of what a pointer points at. */
static struct declaration take_declaration(const char **at)
{
    struct declaration found = {0};

    while (take(at, ".")) {
        if (take(at, "align")) {
            size_t alignment = take_number(at);
            found.alignment = found.size ? found.alignment : alignment;
        } else if (**at && strchr("busf", **at) && strspn(*at + 1, "0123456789")) {
            ++*at;
            found.size = take_number(at) / 8;
        }
        *at += strcspn(*at, SPACE ".");
    }
    if (!found.alignment)
        found.alignment = found.size ? found.size : 1;
    found.name = *at;
    found.length = strcspn(*at, NAME_END);
    *at += found.length;
    while (take(at, "[")) {
        found.size *= take_number(at);
        take(at, "]");
    }
    return found;
}

void ptx_read_kernels(struct image *image, const char *text)
{
    for (const char *at = text; (at = strstr(at, ".entry"));) {
        take(&at, ".entry");
        at += strspn(at, SPACE);
        size_t length = strcspn(at, NAME_END "{");
        struct kernel *kernel = image_kernel(image, at, length);
        at += length;
        if (kernel->laid_out)
            continue;
        kernel->laid_out = true;
        while ((take(&at, "(") || take(&at, ",")) && take(&at, ".param")) {
            struct declaration parameter = take_declaration(&at);
            kernel_add_parameter(kernel, parameter.size, parameter.alignment);
        }
    }
}

void ptx_read_variables(struct image *image, const char *text)
{
    image->owns_variables = true;
    for (const char *at = text; at && *at; at = strchr(at, '\n')) {
        take(&at, ".visible");
        if (!take(&at, ".global") && !take(&at, ".const"))
            continue;
        struct declaration found = take_declaration(&at);
        struct sim_variable *variable = zeroed(sizeof(*variable) + found.length + 1);
        *variable = (struct sim_variable){memcpy(variable + 1, found.name, found.length),
                                          found.size, image->variables};
        image->variables = variable;
    }
}
