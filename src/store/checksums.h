/* A checksum for each page of a trace, as SQLite has none. It lies in bytes that the file format
 * lets an application reserve at a page's end, so any SQLite can still read the file.
 *
 * Another program that changes a trace leaves the checksums stale. The first page tells, and from
 * then on the trace counts as one without them, like those of format 1. */
#ifndef GPUHEAP_STORE_CHECKSUMS_H
#define GPUHEAP_STORE_CHECKSUMS_H

#include <sqlite3.h>
#include <stdbool.h>

/* From now on, the connection fails with SQLITE_CORRUPT on reading a page that is not as it was
 * written. Call it before the first statement. The functions below need it. */
void checksums_attach(sqlite3 *sqlite);

/* For an empty file, before anything is written. */
void checksums_start(sqlite3 *sqlite);

/* Both are for use within a transaction that has read something. */
bool checksums_apply(sqlite3 *sqlite);
int checksums_check_all(sqlite3 *sqlite); /* a result code of SQLite */

#endif
