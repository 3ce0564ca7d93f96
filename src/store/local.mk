src_libcommand_la_SOURCES += \
	src/store/binaries.c src/store/binaries.h \
	src/store/checksums.c src/store/checksums.h \
	src/store/db.c src/store/db.h \
	src/store/file_header.h \
	src/store/fold.c src/store/fold.h \
	src/store/fold_events.c src/store/fold_events.h \
	src/store/fold_levels.c src/store/fold_levels.h \
	src/store/frames.c src/store/frames.h \
	src/store/import/frames.c src/store/import/frames.h \
	src/store/import/import.c src/store/import/import.h \
	src/store/import/pickle.c src/store/import/pickle.h \
	src/store/import/snapshot.c src/store/import/snapshot.h \
	src/store/ingest.c src/store/ingest.h \
	src/store/ingest_records.c src/store/ingest_state.h \
	src/store/names.c src/store/names.h \
	src/store/nvml.c src/store/nvml.h \
	src/store/reader.c src/store/reader.h \
	src/store/recover.c src/store/recover.h \
	src/store/rows.c src/store/rows.h \
	src/store/schema.c src/store/schema.h \
	src/store/sites.c src/store/sites.h \
	src/store/spool.c src/store/spool.h \
	src/store/stacks.c src/store/stacks.h \
	src/store/symbols.c src/store/symbols.h \
	src/store/write_lock.c src/store/write_lock.h \
	src/store/writer.c src/store/writer.h \
	src/store/zstd_sections.c src/store/zstd_sections.h

BUILT_SOURCES += src/store/schema.sql.inc src/store/statements.sql.inc \
	src/store/views.sql.inc src/store/migrations/002.sql.inc
EXTRA_DIST += src/store/schema.sql src/store/statements.sql \
	src/store/views.sql src/store/migrations/002.sql

if HAVE_CHECK
check_LTLIBRARIES += tests/unit/libstore.la
tests_unit_libstore_la_SOURCES = tests/unit/store_helpers.c tests/unit/store_helpers.h \
	tests/unit/store_producer.c tests/unit/store_producer.h
UNIT_STORE_LIBS = tests/unit/libstore.la $(UNIT_COMMAND_LIBS)

STORE_TESTS = tests/unit/store_fold tests/unit/store_ingest tests/unit/store_writer
check_PROGRAMS += $(STORE_TESTS)
TESTS += $(STORE_TESTS)
tests_unit_store_ingest_LDADD = $(UNIT_STORE_LIBS)
tests_unit_store_fold_LDADD = $(UNIT_STORE_LIBS)
tests_unit_store_writer_LDADD = $(UNIT_STORE_LIBS)
endif

EXTRA_DIST += tests/fuzz/options.c tests/fuzz/spool.c

EXTRA_PROGRAMS += tests/bench/store
tests_bench_store_LDADD = src/libcommand.la src/libbase.la $(COMMAND_LIBS)
CLEANFILES += tests/bench/store

EXTRA_PROGRAMS += tests/bench/size_limit
tests_bench_size_limit_LDADD = $(tests_bench_store_LDADD)
CLEANFILES += tests/bench/size_limit

EXTRA_PROGRAMS += tests/bench/record
tests_bench_record_LDADD = libgpuheap.la $(COMMAND_LIBS) -ldl
tests_bench_record_LDFLAGS = -no-install
CLEANFILES += tests/bench/record

.PHONY: bench-record bench-size-limit bench-store
bench-size-limit: tests/bench/size_limit
	tests/bench/size_limit
bench-store: tests/bench/store
	tests/bench/store
bench-record: all
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/record
	tests/bench/record
