src_libcore_la_SOURCES += \
	src/array/access.c \
	src/array/buffer.c src/array/buffer.h \
	src/array/compiler.c src/array/compiler.h \
	src/array/create.c \
	src/array/disk_cache.c src/array/disk_cache.h \
	src/array/eval.c src/array/eval.h \
	src/array/expression.c \
	src/array/handle.c src/array/handle.h \
	src/array/hash.h \
	src/array/layout.c src/array/layout.h \
	src/array/node.c src/array/node.h \
	src/array/print.c \
	src/array/program.c src/array/program.h \
	src/array/ranges.c src/array/ranges.h \
	src/array/run_cpu.c src/array/run_cuda.c \
	src/array/source.c src/array/source.h \
	src/array/function.c src/array/function.h src/array/element.h

# The loops over tiles are vectorised at any level of optimisation, and round as the kernels do.
src/array/function.lo: AM_CFLAGS += -fopenmp-simd -fno-math-errno -fno-trapping-math \
	-ffp-contract=off -funroll-loops

BUILT_SOURCES += src/array/element.h.inc src/array/kernel.cu.inc
EXTRA_DIST += src/array/kernel.cu
src/array/source.lo: src/array/element.h.inc src/array/kernel.cu.inc

EXTRA_PROGRAMS += tests/bench/eval
CLEANFILES += tests/bench/eval
tests_bench_eval_SOURCES = tests/bench/eval.c
tests_bench_eval_CFLAGS = $(AM_CFLAGS) -fopenmp-simd -ffp-contract=off
tests_bench_eval_LDADD = libgpuheap.la

.PHONY: bench-eval
bench-eval: tests/bench/eval
	tests/bench/eval
