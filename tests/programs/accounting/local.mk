# The programs of tests/system/test_accounting.py, test_memory_limit.py and test_spill.py.
ACCOUNTING = tests/programs/accounting
ACCOUNTING_FILES = $(ACCOUNTING)/holdings.shared $(ACCOUNTING)/limit.shared \
	$(ACCOUNTING)/spill.shared $(ACCOUNTING)/libnccl.so

check_DATA += $(ACCOUNTING_FILES)
CLEANFILES += $(ACCOUNTING_FILES)
EXTRA_DIST += $(ACCOUNTING)/families.h $(ACCOUNTING)/holdings.c $(ACCOUNTING)/libnccl.c \
	$(ACCOUNTING)/limit.c $(ACCOUNTING)/spill.c

$(ACCOUNTING_FILES): PROGRAM_LIBS = -lcuda
$(ACCOUNTING_FILES): $(ACCOUNTING)/families.h
$(ACCOUNTING)/libnccl.so: $(ACCOUNTING)/libnccl.c | $(SIM_DRIVER)
	$(AM_V_GEN)$(MKDIR_P) $(@D) && $(PROGRAM_LINK.c) $(PROGRAM_CPPFLAGS) -shared -fPIC -o $@ \
		$(srcdir)/$(ACCOUNTING)/libnccl.c -L$(SIM_LIBDIR) -lcuda

accounting-programs: $(ACCOUNTING_FILES)
.PHONY: accounting-programs

EXTRA_DIST += tests/bench/soak.py tests/bench/soak_server.c
CLEANFILES += tests/bench/soak_server.shared
bench-soak: all
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/soak_server.shared
	$(BENCH_INTERPRETER) $(srcdir)/tests/bench/soak.py $(builddir) $(SOAK_FLAGS)
.PHONY: bench-soak
