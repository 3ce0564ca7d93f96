/* Finds and opens the ELF files that hold a module's symbols. Reads only local files. */
#ifndef GPUHEAP_STORE_BINARIES_H
#define GPUHEAP_STORE_BINARIES_H

#include <glib.h>
#include <stdint.h>

/* What is known of a file that a program had loaded. */
struct binary {
    const char *path;
    const char *build_id; /* in hex, or empty */
    const char *copy;     /* where the program would have saved it, had it been deleted; or NULL */
    uint64_t pid;         /* of the program, if that may still run on this host; or 0 */
};

/* A descriptor of the very file that was loaded, even if it has been deleted or lies in a
 * container. Otherwise -1, and `why_not` completes a sentence about the module. */
int binary_open(const struct binary *binary, const char **why_not);

/* The paths of the ELF files in and below a folder, by build id. Of several with one id, the one
 * with the most to tell. */
GHashTable *binaries_in_folder(const char *folder, GError **error);

/* In hex. Free it with g_free(). */
char *binary_hex(const uint8_t *bytes, unsigned count);

#endif
