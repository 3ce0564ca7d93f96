src_libcore_la_SOURCES += \
	src/record/activity.c src/record/activity.h \
	src/record/backlog.c src/record/backlog.h \
	src/record/cupti.c src/record/cupti.h \
	src/record/cupti_buffers.c src/record/cupti_buffers.h \
	src/record/deleted.c src/record/deleted.h \
	src/record/describe.c src/record/describe.h \
	src/record/ids.c src/record/ids.h \
	src/record/join.c src/record/join.h \
	src/record/live.c src/record/live.h \
	src/record/modules.c src/record/modules.h \
	src/record/nvtx.c \
	src/record/python/callers.c src/record/python/callers.h \
	src/record/python/cells.c src/record/python/cells.h \
	src/record/python/code.c src/record/python/code.h \
	src/record/python/collector.c src/record/python/collector.h \
	src/record/python/frames.c src/record/python/frames.h \
	src/record/python/layout.c src/record/python/layout.h \
	src/record/python/lines.c src/record/python/lines.h \
	src/record/ranges.c src/record/ranges.h \
	src/record/record.c src/record/record.h \
	src/record/release.c src/record/release.h \
	src/record/ring.c src/record/ring.h \
	src/record/spool.c src/record/spool.h \
	src/record/stack.c src/record/stack.h \
	src/record/unwind.c src/record/unwind.h \
	src/record/walk.c src/record/walk.h \
	src/record/writer_start.c src/record/writer_start.h
