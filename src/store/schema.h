/* Makes the tables and views of a trace, and brings those of an older format up to date.
 *
 * To change an existing table: raise DB_FORMAT, edit schema.sql, and add the step that does the
 * same to an old trace, as migrations/NNN.sql and a row of `steps` in schema.c. */
#ifndef GPUHEAP_STORE_SCHEMA_H
#define GPUHEAP_STORE_SCHEMA_H

#include "store/db.h"

/* Each of these two is a transaction of its own. */
void schema_create(struct db *db);
void schema_migrate(struct db *db);

bool schema_is_old(struct db *db);

#endif
