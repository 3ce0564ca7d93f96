/* The names of functions and notebook cells, as their authors wrote them. Free each result with
 * g_free(). */
#ifndef GPUHEAP_STORE_NAMES_H
#define GPUHEAP_STORE_NAMES_H

enum language {
    LANGUAGE_OTHER, /* C and C++, and what cannot be told */
    LANGUAGE_FORTRAN,
    LANGUAGE_GO,
    LANGUAGE_RUST,
};

/* By the ending of a source file's name. */
enum language names_language(const char *file);

/* A symbol of C++, Rust or Fortran, decoded and without the compiler's suffixes. Any other stays as
 * it is. A Fortran procedure reads "module::name". */
char *names_demangle(const char *symbol);

/* A demangled name without its return type, generic arguments and parameters. */
char *names_shorten(const char *function, enum language language);

/* What stands in place of the file name of a notebook's cell, as in IPython's tracebacks. */
char *names_of_cell(unsigned number);

#endif
