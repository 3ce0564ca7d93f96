src_libcore_la_SOURCES += \
	src/driver/driver.c src/driver/driver.h \
	src/driver/entries.h \
	src/driver/entries_device.h \
	src/driver/libraries.c src/driver/libraries.h \
	src/driver/loader.c src/driver/loader.h \
	src/driver/toolkit.c src/driver/toolkit.h
