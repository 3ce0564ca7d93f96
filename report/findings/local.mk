src_libcommand_la_SOURCES += \
	report/findings/findings.c report/findings/findings.h \
	report/findings/suspects.h \
	report/findings/wording.c

FAULTS = $(addprefix examples/faults/,churn clean forgotten_lock growth leak out_of_memory phases)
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
