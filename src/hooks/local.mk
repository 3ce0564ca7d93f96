libgpuheap_la_SOURCES += \
	src/hooks/arguments.c src/hooks/arguments.h \
	src/hooks/auto_free.c src/hooks/auto_free.h src/hooks/rows/auto_free.h \
	src/hooks/cached.c src/hooks/cached.h \
	src/hooks/capture.c src/hooks/capture.h \
	src/hooks/context.c src/hooks/context.h \
	src/hooks/dlsym.S \
	src/hooks/frameworks/autograd.c \
	src/hooks/frameworks/caching.c src/hooks/frameworks/caching.h \
	src/hooks/frameworks/nvtx_memory.c \
	src/hooks/frameworks/original.c src/hooks/frameworks/original.h \
	src/hooks/frameworks/python.c \
	src/hooks/frameworks/suballoc.c src/hooks/frameworks/suballoc.h \
	src/hooks/frameworks/torch.c \
	src/hooks/first_launch.c src/hooks/first_launch.h \
	src/hooks/graph_memory.c src/hooks/graph_memory.h \
	src/hooks/ledger.c src/hooks/ledger.h \
	src/hooks/lookup.c src/hooks/lookup.h \
	src/hooks/peers.c src/hooks/peers.h \
	src/hooks/primary.c src/hooks/primary.h \
	src/hooks/rows/capture.h \
	src/hooks/rows/contexts.h \
	src/hooks/rows/copies.h \
	src/hooks/rows/escapes.h \
	src/hooks/rows/graphs.h \
	src/hooks/rows/launches.h \
	src/hooks/rows/lookup.h \
	src/hooks/rows/memory.h \
	src/hooks/rows/modules.h \
	src/hooks/rows/sharing.h \
	src/hooks/rows/streams.h \
	src/hooks/profilers.c src/hooks/profilers.h \
	src/hooks/session.c src/hooks/session.h \
	src/hooks/shapes.c src/hooks/shapes.h \
	src/hooks/rows/accounting.h \
	src/hooks/spill.c src/hooks/spill.h \
	src/hooks/table.h \
	src/hooks/ucx.c src/hooks/ucx.h \
	src/hooks/unknown.c src/hooks/unknown.h \
	src/hooks/use/blocks.c src/hooks/use/blocks.h \
	src/hooks/use/graphs.c src/hooks/use/graphs.h \
	src/hooks/use/history.c src/hooks/use/history.h \
	src/hooks/use/missed.c src/hooks/use/missed.h \
	src/hooks/use/search.c src/hooks/use/search.h \
	src/hooks/use/use.c src/hooks/use/use.h \
	src/hooks/work.c src/hooks/work.h \
	src/hooks/wrappers.c
