# The pool over a mock back end and a mock recorder, and src/base.
POOL_MOCK_FILES = tests/unit/pool_mock.c tests/unit/pool_mock.h tests/unit/pool_mock_observer.c
POOL_MODEL_WRAPS = -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray

if HAVE_CHECK
check_LTLIBRARIES += tests/unit/libpool_mock.la
tests_unit_libpool_mock_la_SOURCES = $(POOL_MOCK_FILES)
POOL_TEST_LIBS = tests/unit/libpool_mock.la $(UNIT_CORE_LIBS)

POOL_TESTS = tests/unit/base_map tests/unit/base_options tests/unit/base_output \
	tests/unit/pool_arena tests/unit/pool_blocks tests/unit/pool_common tests/unit/pool_observed \
	tests/unit/pool_contexts tests/unit/pool_model tests/unit/base_address_tree tests/unit/record_live
check_PROGRAMS += $(POOL_TESTS)
TESTS += $(POOL_TESTS)
tests_unit_base_address_tree_LDADD = $(UNIT_LIBS) src/libbase.la
tests_unit_record_live_LDADD = $(UNIT_CORE_LIBS)
tests_unit_base_map_LDADD = $(UNIT_LIBS) src/libbase.la
tests_unit_base_options_LDADD = $(UNIT_LIBS) src/libbase.la
tests_unit_base_output_LDADD = $(UNIT_LIBS) src/libbase.la
tests_unit_pool_arena_LDADD = $(POOL_TEST_LIBS)
tests_unit_pool_blocks_LDADD = $(POOL_TEST_LIBS)
tests_unit_pool_common_LDADD = $(POOL_TEST_LIBS)
tests_unit_pool_contexts_LDADD = $(POOL_TEST_LIBS)
tests_unit_pool_contexts_LDFLAGS = -Wl,--wrap=spinlock_nap
tests_unit_pool_observed_LDADD = $(POOL_TEST_LIBS)
tests_unit_pool_model_LDADD = $(POOL_TEST_LIBS)
tests_unit_pool_model_LDFLAGS = $(POOL_MODEL_WRAPS)
endif

# `make check-pool-sanitized`: the model tests as a debug build, under ASan with UBSan and under TSan.
POOL_MODEL_FILES = tests/unit/pool_model.c tests/unit/unit.c $(POOL_MOCK_FILES) \
	$(filter src/pool/%,$(src_libcore_la_SOURCES)) \
	$(filter-out src/base/paths.c,$(src_libbase_la_SOURCES))
POOL_SANITIZED = tests/unit/pool_model.asan tests/unit/pool_model.tsan
CLEANFILES += $(POOL_SANITIZED)
tests/unit/pool_model.asan: POOL_SANITIZERS = address,undefined
tests/unit/pool_model.tsan: POOL_SANITIZERS = thread
$(POOL_SANITIZED): $(POOL_MODEL_FILES)
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(AM_CFLAGS) -O1 -g \
		-DGPUHEAP_DEBUG \
		-fsanitize=$(POOL_SANITIZERS) -fno-sanitize-recover=all -o $@ $(filter %.c,$^) \
		$(POOL_MODEL_WRAPS) $(CHECK_LIBS) -ldl

# Older sanitizers cannot start where the kernel randomises addresses widely.
POOL_UNRANDOMISED = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: check-pool-sanitized
check-pool-sanitized: $(POOL_SANITIZED)
	for test in $^; do TSAN_OPTIONS=halt_on_error=1 $(POOL_UNRANDOMISED) $$test || exit; done

# For tests/system/test_pools.py.
check_DATA += tests/programs/nvtx_tool.so
CLEANFILES += tests/programs/nvtx_tool.so
EXTRA_DIST += tests/programs/nvtx_tool.c
tests/programs/nvtx_tool.so: tests/programs/nvtx_tool.c
	$(AM_V_CCLD)$(MKDIR_P) $(@D) && $(CC) $(CUDA_CPPFLAGS) -shared -fPIC -o $@ $<
