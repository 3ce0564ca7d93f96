src_libcommand_la_SOURCES += \
	report/findings/account_causes.c \
	report/findings/bad_free.c \
	report/findings/budget.c report/findings/budget.h \
	report/findings/causes.c report/findings/causes.h \
	report/findings/churn.c \
	report/findings/cycle.c \
	report/findings/device_causes.c \
	report/findings/findings.c report/findings/findings.h \
	report/findings/fixes.c report/findings/fixes.h \
	report/findings/forgotten_lock.c \
	report/findings/framework_causes.c \
	report/findings/free_wait.c \
	report/findings/gc_storm.c \
	report/findings/growth.c \
	report/findings/hidden_copy.c \
	report/findings/kept_graph.c \
	report/findings/kept_tensors.c \
	report/findings/kinds.c \
	report/findings/leak.c report/findings/leak.h \
	report/findings/lost_events.c \
	report/findings/missing_lines.c \
	report/findings/no_grad.c \
	report/findings/notices.c report/findings/notices.h \
	report/findings/out_of_memory.c \
	report/findings/outlier.c \
	report/findings/release_threshold.c \
	report/findings/retained.c report/findings/retained.h \
	report/findings/spill.c \
	report/findings/storing_line.c report/findings/storing_line.h \
	report/findings/suppressions.c report/findings/suppressions.h \
	report/findings/verdict.c report/findings/verdict.h \
	report/findings/words.c report/findings/words.h

FAULTS = $(addprefix examples/faults/,churn clean forgotten_lock growth leak out_of_memory phases \
	wasteful)
FAULTS_BUILT = $(FAULTS:=.shared)
EXTRA_DIST += $(FAULTS:=.cu) examples/faults/common.h
CLEANFILES += $(FAULTS_BUILT)

if HAVE_NVCC
check_DATA += $(FAULTS_BUILT)
$(FAULTS_BUILT): examples/faults/common.h
examples/faults/forgotten_lock.shared: libgpuheap.la
examples/faults/forgotten_lock.shared: PROGRAM_LIBS = -L.libs -lgpuheap \
	-Xlinker -rpath=$(abs_builddir)/.libs
endif

check_DATA += tests/programs/report_server.shared
CLEANFILES += tests/programs/report_server.shared
EXTRA_DIST += tests/programs/report_server.c
