src_libcommand_la_SOURCES += \
	report/model/analysis.c report/model/analysis.h \
	report/model/autopsy.c report/model/autopsy.h \
	report/model/diff.c report/model/diff.h \
	report/model/folded.c \
	report/model/frames.c \
	report/model/gpus.c report/model/gpus.h \
	report/model/growth.c report/model/growth.h \
	report/model/input.c report/model/input.h \
	report/model/lines.c report/model/lines.h \
	report/model/notices.c report/model/notices.h \
	report/model/phases.c report/model/phases.h \
	report/model/progress.c report/model/progress.h \
	report/model/queries.c report/model/queries.h \
	report/model/scan.c report/model/scan.h \
	report/model/stacks.c report/model/stacks.h \
	report/model/table.h \
	report/model/text.c report/model/text.h \
	report/model/totals.c report/model/totals.h \
	report/model/trace.c report/model/trace.h
BUILT_SOURCES += report/model/queries.sql.inc
EXTRA_DIST += report/model/queries.sql report/.clang-format

if HAVE_CHECK
check_PROGRAMS += tests/unit/report_names
TESTS += tests/unit/report_names
tests_unit_report_names_LDADD = $(UNIT_COMMAND_LIBS)
endif
