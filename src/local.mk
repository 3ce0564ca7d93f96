# base.la serves both the library and the command. core.la is the library without its hooks, which
# is what unit tests link.
noinst_LTLIBRARIES += src/libbase.la src/libcore.la src/libcommand.la

src_libbase_la_SOURCES = \
	src/base/address_tree.c src/base/address_tree.h \
	src/base/clock.h \
	src/base/environment.c src/base/environment.h \
	src/base/frameworks.c src/base/frameworks.h \
	src/base/host_memory.c src/base/host_memory.h \
	src/base/launcher.c src/base/launcher.h \
	src/base/lock_order.c src/base/lock_order.h \
	src/base/map.c src/base/map.h \
	src/base/message.c src/base/message.h \
	src/base/options.c src/base/options.h \
	src/base/output.c src/base/output.h \
	src/base/paths.c src/base/paths.h \
	src/base/run_socket.c src/base/run_socket.h \
	src/base/speed.h src/base/spinlock.c src/base/spinlock.h
src_libbase_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DBIN_TO_LIB='"$(call relative,$(bindir),$(libdir))"' \
	-DLIB_TO_BIN='"$(call relative,$(libdir),$(bindir))"'

src_libcore_la_SOURCES = src/base/guest.c src/base/guest.h src/base/guest_call.S

# Everything in the command but main().
src_libcommand_la_SOURCES =

noinst_LTLIBRARIES += libgpuheap.la
libgpuheap_la_SOURCES =
libgpuheap_la_LIBADD = src/libcore.la src/libbase.la -ldl -lm
libgpuheap_la_LDFLAGS = $(SHARED) -version-info 0:0:0 -no-undefined -Wl,-z,nodelete -Wl,-Bsymbolic \
	-Wl,--as-needed -Wl,--version-script=$(srcdir)/src/libgpuheap.map
EXTRA_libgpuheap_la_DEPENDENCIES = src/libgpuheap.map
EXTRA_DIST += src/libgpuheap.map src/pool/.clang-format

include src/format/local.mk
include src/pool/local.mk
include src/driver/local.mk
include src/record/local.mk
include src/runtime/local.mk
include src/hooks/local.mk

if HAVE_CHECK
check_PROGRAMS += tests/unit/base_host_memory
TESTS += tests/unit/base_host_memory
tests_unit_base_host_memory_LDADD = $(UNIT_LIBS) src/libbase.la
endif
