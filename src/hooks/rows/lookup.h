/* Hooks of the calls that hand out entry points. table.h explains a row. */
#ifndef GPUHEAP_HOOKS_ROWS_LOOKUP_H
#define GPUHEAP_HOOKS_ROWS_LOOKUP_H

/* clang-format off */
#define LOOKUP_HOOKS                                                                               \
    HOOK(GetProcAddress, , 11030, 12000,                                                           \
         (const char *name, void **address, int version, cuuint64_t flags),                        \
         (name, address, version, flags),                                                          \
         THEN, lookup_substitute(name, address, version, flags))                                   \
    HOOK(GetProcAddress, _v2, 12000, 0,                                                            \
         (const char *name, void **address, int version, cuuint64_t flags, void *status),          \
         (name, address, version, flags, status),                                                  \
         THEN, lookup_substitute(name, address, version, flags))
/* clang-format on */

#endif
