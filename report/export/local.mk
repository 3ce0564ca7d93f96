src_libcommand_la_SOURCES += \
	report/export/export.h \
	report/export/folded.c \
	report/export/perfetto.c \
	report/export/pprof.c \
	report/export/prometheus.c report/export/prometheus.h \
	report/export/rmm.c

REPORT_PROTOBUF = report/export/perfetto.pb-c.c report/export/perfetto.pb-c.h \
	report/export/pprof.pb-c.c report/export/pprof.pb-c.h
nodist_src_libcommand_la_SOURCES = $(REPORT_PROTOBUF)
BUILT_SOURCES += $(REPORT_PROTOBUF)
EXTRA_DIST += report/export/perfetto.proto report/export/pprof.proto

report/export/%.pb-c.c report/export/%.pb-c.h: report/export/%.proto
	$(AM_V_GEN)$(PROTOC_C) -I$(srcdir) --c_out=. $(srcdir)/report/export/$*.proto
