src_libcore_la_SOURCES += \
	src/pool/account.c src/pool/account.h \
	src/pool/alloc.c \
	src/pool/arena/arena.c src/pool/arena/arena.h \
	src/pool/arena/chunks.c \
	src/pool/arena/grow.c \
	src/pool/arena/settle.c \
	src/pool/arena/spans.c \
	src/pool/backend.h \
	src/pool/bins.h \
	src/pool/block.h \
	src/pool/check.c \
	src/pool/context.c \
	src/pool/free.c \
	src/pool/index.c \
	src/pool/internal.h \
	src/pool/loan.c src/pool/loan.h \
	src/pool/pool.c src/pool/pool.h \
	src/pool/restate.c \
	src/pool/trim.c
