src_libbase_la_SOURCES += \
	src/format/event.c src/format/event.h \
	src/format/spool.c src/format/spool.h src/format/use.h
