src_libcommand_la_SOURCES += \
	report/text/accounts.c \
	report/text/check.c report/text/check.h \
	report/text/data.c report/text/data.h \
	report/text/diff.c report/text/diff.h \
	report/text/findings.c \
	report/text/gain.c \
	report/text/gpus.c \
	report/text/grid.c report/text/grid.h \
	report/text/phases.c \
	report/text/plan.c \
	report/text/processes.c \
	report/text/sections.c \
	report/text/sites.c \
	report/text/summary.c report/text/summary.h \
	report/text/top.c report/text/top.h \
	report/text/totals.c \
	report/text/training.c
