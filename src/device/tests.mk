EXTRA_DIST += examples/api tests/clients tests/programs/device_api.c

check_DATA += tests/programs/device_api.shared
CLEANFILES += tests/programs/device_api.shared
tests/programs/device_api.shared: libgpuheap.la
tests/programs/device_api.shared: PROGRAM_LIBS = -L.libs -lgpuheap

if HAVE_CHECK
check_LTLIBRARIES += tests/unit/libdevice_support.la
tests_unit_libdevice_support_la_SOURCES = tests/unit/device_support.c tests/unit/device_support.h
DEVICE_TEST_LIBS = tests/unit/libdevice_support.la $(UNIT_CORE_LIBS)

DEVICE_TESTS = tests/unit/array_compiler tests/unit/array_eval tests/unit/array_foreign \
	tests/unit/array_layout tests/unit/array_out_of_memory tests/unit/array_ranges \
	tests/unit/array_storage \
	tests/unit/device_device tests/unit/device_memory
check_PROGRAMS += $(DEVICE_TESTS)
TESTS += $(DEVICE_TESTS)
tests_unit_array_compiler_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_array_compiler_LDFLAGS = \
	-Wl,--wrap=driver_open_toolkit_library,--wrap=driver_open_toolkit_version,--wrap=driver_dlsym
tests_unit_array_eval_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_array_foreign_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_array_layout_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_array_out_of_memory_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_array_out_of_memory_LDFLAGS = \
	-Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray,--wrap=aligned_alloc
tests_unit_array_ranges_LDADD = $(UNIT_CORE_LIBS)
tests_unit_array_storage_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_device_device_LDADD = $(DEVICE_TEST_LIBS)
tests_unit_device_memory_LDADD = $(DEVICE_TEST_LIBS)
endif
