src_libcore_la_SOURCES += \
	src/pool/account.c src/pool/account.h \
	src/pool/alloc.c \
	src/pool/allocator.h \
	src/pool/arena/arena.c src/pool/arena/arena.h \
	src/pool/arena/chunks.c \
	src/pool/arena/grow.c \
	src/pool/arena/inspect.c \
	src/pool/arena/ready.c \
	src/pool/arena/spans.c \
	src/pool/backend.h \
	src/pool/bins.h \
	src/pool/block.h \
	src/pool/blocks/blocks.c src/pool/blocks/blocks.h \
	src/pool/blocks/release.c \
	src/pool/blocks/slabs.c \
	src/pool/blocks/take.c \
	src/pool/check.c \
	src/pool/context.c \
	src/pool/core.h \
	src/pool/free.c \
	src/pool/index.c \
	src/pool/observer.h \
	src/pool/pool.c src/pool/pool.h \
	src/pool/report.c \
	src/pool/sizes.h \
	src/pool/trim.c \
	src/pool/waits.c
