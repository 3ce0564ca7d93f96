src_libcore_la_SOURCES += \
	src/runtime/heap.c src/runtime/heap.h \
	src/runtime/heap_nvtx.c src/runtime/heap_nvtx.h \
	src/runtime/observer.c src/runtime/observer.h
