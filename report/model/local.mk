src_libcommand_la_SOURCES += \
	report/model/account.c report/model/account.h \
	report/model/analysis.c report/model/analysis.h \
	report/model/autopsy.c report/model/autopsy.h \
	report/model/caches.c report/model/caches.h \
	report/model/counts.c report/model/counts.h \
	report/model/curve.c report/model/curve.h \
	report/model/diff.c report/model/diff.h \
	report/model/fixes.c report/model/fixes.h \
	report/model/floors.c report/model/floors.h \
	report/model/folded.c \
	report/model/follower.c report/model/follower.h \
	report/model/frames.c \
	report/model/gain.c report/model/gain.h \
	report/model/gpus.c report/model/gpus.h \
	report/model/growth.c report/model/growth.h \
	report/model/helpers.c report/model/helpers.h \
	report/model/in_flight.c report/model/in_flight.h \
	report/model/leaks.c report/model/leaks.h \
	report/model/libraries.c report/model/libraries.h \
	report/model/lines.c report/model/lines.h \
	report/model/lives.c report/model/lives.h \
	report/model/nvml.c report/model/nvml.h \
	report/model/pass.h \
	report/model/passes.c \
	report/model/phases.c report/model/phases.h \
	report/model/plan.c report/model/plan.h \
	report/model/process.c report/model/process.h \
	report/model/progress.c report/model/progress.h \
	report/model/regrowths.c report/model/regrowths.h \
	report/model/retention.c report/model/retention.h \
	report/model/retention_rules.c \
	report/model/scan.c report/model/scan.h \
	report/model/space.c report/model/space.h \
	report/model/spills.c report/model/spills.h \
	report/model/stacks.c report/model/stacks.h \
	report/model/stages.c report/model/stages.h \
	report/model/steps.c report/model/steps.h \
	report/model/table.h \
	report/model/tallies.c report/model/tallies.h \
	report/model/tensor_kinds.c report/model/tensor_kinds.h \
	report/model/text.c report/model/text.h \
	report/model/totals.c report/model/totals.h \
	report/model/uses.c report/model/uses.h \
	report/model/trace.c report/model/trace.h
BUILT_SOURCES += report/model/account.sql.inc report/model/steps.sql.inc report/model/queries.sql.inc
EXTRA_DIST += report/model/account.sql report/model/steps.sql report/model/queries.sql report/.clang-format

if HAVE_CHECK
check_PROGRAMS += tests/unit/report_names
TESTS += tests/unit/report_names
tests_unit_report_names_LDADD = $(UNIT_COMMAND_LIBS)
endif
