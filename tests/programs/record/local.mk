# The programs of tests/system/test_{cupti,guest,nvtx,other_hosts,profilers,recorder}.py.
RECORD = tests/programs/record
RECORD_FILES = $(RECORD)/failing.so $(RECORD)/host.driver $(RECORD)/ranges.shared \
	$(RECORD)/ranges_plugin.so $(RECORD)/elsewhere.so $(RECORD)/guest.shared \
	$(RECORD)/frame_plugin.so $(RECORD)/frame_large.so $(RECORD)/profiled.shared \
	$(RECORD)/profiler.so $(RECORD)/profiler_looks_up.so $(RECORD)/first_call.shared
if HAVE_NVCC
RECORD_FILES += $(RECORD)/work.shared
endif

check_DATA += $(RECORD_FILES)
CLEANFILES += $(RECORD_FILES)
EXTRA_DIST += $(RECORD)/failing.c $(RECORD)/host.c $(RECORD)/ranges.cpp $(RECORD)/ranges_plugin.c \
	$(RECORD)/work.cu $(RECORD)/elsewhere.c $(RECORD)/guest.c $(RECORD)/frame_plugin.c \
	$(RECORD)/cgo.go $(RECORD)/check.h $(RECORD)/profiled.c $(RECORD)/profiler.c \
	$(RECORD)/first_call.c

$(RECORD)/%.so: $(RECORD)/%.c
	$(PROGRAM_RECIPE) -shared -fPIC

$(RECORD)/frame_large.so: $(RECORD)/frame_plugin.c
	$(PROGRAM_RECIPE) -shared -fPIC -DFRAME_BYTES=1024

# As in a wheel, a CUPTI beside the library beats LD_LIBRARY_PATH.
$(RECORD)/profiler.so: $(RECORD)/profiler.c | src/sim/libcupti.la
	$(PROGRAM_RECIPE) -shared -fPIC -lcupti -Wl,--disable-new-dtags,-rpath,'$$ORIGIN'
$(RECORD)/profiler_looks_up.so: $(RECORD)/profiler.c
	$(PROGRAM_RECIPE) -shared -fPIC -DLOOKS_UP

$(RECORD)/host.driver: PROGRAM_FLAGS = -rdynamic

$(RECORD)/guest.shared: PROGRAM_LIBS = -lcuda

if HAVE_CHECK
RECORD_TESTS = tests/unit/record_backlog tests/unit/record_join
check_PROGRAMS += $(RECORD_TESTS)
TESTS += $(RECORD_TESTS)
tests_unit_record_backlog_LDADD = $(UNIT_CORE_LIBS)
tests_unit_record_join_LDADD = $(UNIT_CORE_LIBS)
tests_unit_record_join_LDFLAGS = -Wl,--wrap=spool_append
endif

# A program and the whole library under each sanitizer. A long test builds them.
RECORD_SANITIZED = $(RECORD)/address/host $(RECORD)/thread/host
CLEANFILES += $(RECORD_SANITIZED) $(RECORD_SANITIZED:host=libgpuheap.so)
$(RECORD_SANITIZED): RECORD_CC = $(CC) -O1 -g -fsanitize=$(notdir $(@D)),undefined \
	-fno-sanitize-recover=all $(DEFAULT_INCLUDES) $(AM_CPPFLAGS)
$(RECORD_SANITIZED): $(RECORD)/host.c $(libgpuheap_la_SOURCES) $(src_libcore_la_SOURCES) \
		$(src_libbase_la_SOURCES)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(RECORD_CC) $(AM_CFLAGS) -Wno-error -shared -fPIC \
		-DBIN_TO_LIB='""' -DLIB_TO_BIN='"../../../.."' -Wl,-Bsymbolic -o $(@D)/libgpuheap.so \
		$(filter-out $<,$(filter %.c %.S,$^)) -ldl -lm && \
	$(RECORD_CC) -o $@ $< -L$(SIM_LIBDIR) -lcuda -lpthread -ldl
