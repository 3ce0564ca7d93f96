/* Turns addresses in an ELF file into functions and source lines. Reads only local files. */
#ifndef GPUHEAP_STORE_SYMBOLS_H
#define GPUHEAP_STORE_SYMBOLS_H

#include <stdint.h>

/* Any text may be NULL, and the line 0. */
struct symbol {
    const char *function;
    const char *file;
    int line;
};

struct symbol_file;

/* Takes over the descriptor. Debug files are looked for by `path`. NULL if it is no ELF file. */
struct symbol_file *symbol_file_open(int fd, const char *path);
void symbol_file_close(struct symbol_file *file);

/* Describes the call that returns to `address`: each inlined function, innermost first, and then
 * the one that holds them. `visit` is called at least once. Returns NULL, or why the module gives
 * no line there. */
const char *symbol_file_resolve(struct symbol_file *file, uint64_t address,
                                void (*visit)(const struct symbol *symbol, void *data), void *data);

#endif
