# One Makefile for the whole tree. Each folder's local.mk adds to the lists below.

ACLOCAL_AMFLAGS = -I m4
AM_DISTCHECK_CONFIGURE_FLAGS = --with-cuda=$(CUDA_HOME)

# Headers are named from src/ ("pool/pool.h") or from the root ("report/model/scan.h").
AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir)/src -I$(builddir)/src $(CUDA_CPPFLAGS) \
	$(patsubst -I%,-isystem %,$(COMMAND_CFLAGS))
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -Wall -Wextra -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes -Wformat=2 -Wno-missing-field-initializers $(WERROR)

noinst_PROGRAMS =
noinst_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
check_DATA =
EXTRA_PROGRAMS =
TESTS =
BUILT_SOURCES =
CLEANFILES = $(BUILT_SOURCES)
EXTRA_DIST = LICENSE README.md .clang-format .clang-tidy ruff.toml docs scripts examples/solver.cu

# Links a noinst library as a shared one. packaging/local.mk installs those, and says why.
SHARED = -rpath /nonexistent

# $(call relative,FROM,TO). Installed files find each other this way, so that they can be moved.
relative = $(shell realpath -ms --relative-to="$1" "$2")

# Embeds a file: list FILE.inc in BUILT_SOURCES, and include it between an array's braces.
# The bytes are followed by a NUL.
%.inc: %
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		{ od -An -v -tx1 $< | sed "s/ \(..\)/'\\\\x\1',/g"; echo 0; } >$@

include src/local.mk
include src/device/local.mk
include src/sim/local.mk
include src/store/local.mk
include src/cli/local.mk
include report/model/local.mk
include report/findings/local.mk
include report/text/local.mk
include report/export/local.mk
include report/html/local.mk
include report/whatif/local.mk
include python/local.mk
include packaging/local.mk
include tests/local.mk
include tests/unit/pool.mk
include tests/programs/local.mk
include tests/bench/local.mk

# For scripts/lint. `make DIR/NAME.c.tidy` runs clang-tidy on one file, with the build's flags.
# The analyser's own limit of 225,000 states a function makes it several times slower.
TIDY = clang-tidy --quiet
TIDY_STATES = 25000
# It does not follow g_autofree, and would take every such block for a leak if it knew these names.
TIDY_HIDDEN = g_malloc g_malloc0 g_malloc_n g_malloc0_n g_realloc g_realloc_n g_memdup
TIDY_CPPFLAGS = $(DEFS) $(DEFAULT_INCLUDES) $(src_libbase_la_CPPFLAGS) $(CPPFLAGS) \
	$(foreach name,$(TIDY_HIDDEN),-D$(name)=hidden_$(name)) \
	-fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=$(TIDY_STATES)
%.c.tidy: %.c
	$(TIDY) $< -- $(TIDY_CPPFLAGS) $(AM_CFLAGS) -Wno-missing-prototypes
%.cpp.tidy: %.cpp
	$(TIDY) $< -- $(TIDY_CPPFLAGS) -std=c++17
# It compiles only beside the internal headers of a Python, which its test fetches.
tests/clients/python_layout.c.tidy:
	@:

.PHONY: built-sources
built-sources: $(BUILT_SOURCES)
