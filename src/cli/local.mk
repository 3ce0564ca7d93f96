src_libcommand_la_SOURCES += \
	src/cli/arguments.c src/cli/arguments.h \
	src/cli/check.c \
	src/cli/child.c src/cli/child.h \
	src/cli/diff.c \
	src/cli/environment.c src/cli/environment.h \
	src/cli/export.c \
	src/cli/follow.c src/cli/follow.h \
	src/cli/import.c \
	src/cli/info.c \
	src/cli/input.c src/cli/input.h \
	src/cli/job.c src/cli/job.h \
	src/cli/nothing_seen.c src/cli/nothing_seen.h \
	src/cli/out_of_memory.c src/cli/out_of_memory.h \
	src/cli/program.c src/cli/program.h \
	src/cli/remote_traces.c src/cli/remote_traces.h \
	src/cli/replay.c \
	src/cli/report.c \
	src/cli/run.c \
	src/cli/run_end.c src/cli/run_end.h \
	src/cli/run_options.c src/cli/run_options.h \
	src/cli/summary.c \
	src/cli/top.c \
	src/cli/write_trace.c \
	src/cli/writers.c src/cli/writers.h

noinst_PROGRAMS += gpuheap
gpuheap_SOURCES = src/cli/main.c src/cli/commands.h
gpuheap_LDADD = src/libcommand.la src/libcore.la src/libbase.la $(COMMAND_LIBS) -ldl

check_PROGRAMS += tests/programs/steps
tests_programs_steps_CFLAGS = $(AM_CFLAGS) -g
tests_programs_steps_LDADD = -ldl
EXTRA_DIST += tests/programs/steps_plugin.cpp tests/programs/steps_plugin.f90 \
	tests/programs/steps_plugin.rs

# Its test builds it with mpicc.
EXTRA_DIST += tests/programs/mpi_ranks.c
tests/programs/mpi_ranks.c.tidy: CPPFLAGS += $(patsubst -I%,-isystem %,$(shell mpicc --showme:compile))
