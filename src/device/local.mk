include_HEADERS = src/gpuheap.h

src_libcore_la_SOURCES += \
	src/device/backend_cpu.c src/device/backend_cuda.c src/device/cuda_context.h \
	src/device/backing.c src/device/backing.h \
	src/device/device.c src/device/device.h \
	src/device/error.c src/device/error.h \
	src/device/info.c \
	src/device/memory.c src/device/memory.h \
	src/device/pluggable.c \
	src/device/settings.c \
	src/device/text.c src/device/text.h

include src/array/local.mk
include src/compat/local.mk
include src/device/tests.mk
