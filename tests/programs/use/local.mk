# The programs of tests/system/test_use*.py.
check_DATA += tests/programs/use/ways.driver
CLEANFILES += tests/programs/use/ways.driver
EXTRA_DIST += tests/programs/use/kit.h tests/programs/use/ways.c

tests/programs/use/ways.driver: PROGRAM_FLAGS = -O0
tests/programs/use/ways.driver: tests/programs/use/kit.h

CLEANFILES += tests/bench/launches.driver
EXTRA_DIST += tests/bench/launches.c tests/bench/launches.py
tests/bench/launches.driver: PROGRAM_FLAGS = -O2

.PHONY: bench-use
bench-use: all tests/bench/launches.driver
	$(BENCH_INTERPRETER) $(srcdir)/tests/bench/launches.py $(builddir)
