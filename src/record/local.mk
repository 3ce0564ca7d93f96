src_libcore_la_SOURCES += \
	src/record/activity.c src/record/activity.h \
	src/record/backlog.c src/record/backlog.h \
	src/record/cupti.c src/record/cupti.h \
	src/record/describe.c src/record/describe.h \
	src/record/launch.c src/record/launch.h \
	src/record/modules.c src/record/modules.h \
	src/record/nvtx.c src/record/nvtx.h \
	src/record/python/code.c src/record/python/code.h \
	src/record/python/frames.c src/record/python/frames.h \
	src/record/python/layout.c src/record/python/layout.h \
	src/record/python/lines.c src/record/python/lines.h \
	src/record/record.c src/record/record.h \
	src/record/ring.c src/record/ring.h \
	src/record/spool.c src/record/spool.h \
	src/record/stack.c src/record/stack.h \
	src/record/unwind.c src/record/unwind.h
