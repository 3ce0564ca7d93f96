src_libcore_la_SOURCES += \
	src/runtime/array_size.c src/runtime/array_size.h \
	src/runtime/estimates.c src/runtime/estimates.h \
	src/runtime/failure.c src/runtime/failure.h \
	src/runtime/limit/blocks.c \
	src/runtime/limit/charges.c \
	src/runtime/limit/internal.h \
	src/runtime/limit/limit.c src/runtime/limit/limit.h \
	src/runtime/limit/queued_frees.c \
	src/runtime/limit/stream_pools.c \
	src/runtime/limit/virtual.c \
	src/runtime/relaxed.h \
	src/runtime/reserves.c src/runtime/reserves.h \
	src/runtime/teardown.c src/runtime/teardown.h \
	src/runtime/owed_wait.c src/runtime/owed_wait.h \
	src/runtime/heap.c src/runtime/heap.h \
	src/runtime/heap_nvtx.c src/runtime/heap_nvtx.h \
	src/runtime/observer.c src/runtime/observer.h \
	src/runtime/pitch.c src/runtime/pitch.h
