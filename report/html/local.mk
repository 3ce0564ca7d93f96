src_libcommand_la_SOURCES += \
	report/html/account.c report/html/account.h \
	report/html/activity.c report/html/activity.h \
	report/html/catalog.c report/html/catalog.h \
	report/html/data.c report/html/data.h \
	report/html/diff_page.c \
	report/html/document.c report/html/document.h \
	report/html/lane.c report/html/lane.h \
	report/html/layers.h \
	report/html/lifetimes.c report/html/lifetimes.h \
	report/html/moments.c report/html/moments.h \
	report/html/page.h \
	report/html/plan.c report/html/plan.h \
	report/html/process.c report/html/process.h \
	report/html/report_page.c \
	report/html/sizes.c report/html/sizes.h \
	report/html/source.c report/html/source.h \
	report/html/space.c report/html/space.h \
	report/html/tables.c report/html/tables.h \
	report/html/timeline.c report/html/timeline.h

# A page is one file, so its modules are joined into one: each after those that it imports, with the
# imports and the word "export" taken out. Their top-level names must therefore all differ.
WEB_SHARED = report/html/web/format.js report/html/web/dom.js report/html/web/table.js report/html/web/frame.js
WEB_REPORT = $(WEB_SHARED) \
	report/html/web/memory.js report/html/web/axis.js report/html/web/state.js \
	report/html/web/sites.js report/html/web/parts.js report/html/web/surface.js \
	report/html/web/timeplot.js report/html/web/overview.js report/html/web/findings.js report/html/web/processes.js \
	report/html/web/autopsy.js report/html/web/timeline.js report/html/web/owners.js report/html/web/flame.js \
	report/html/web/account.js report/html/web/plan.js report/html/web/segments.js \
	report/html/web/lifetimes.js report/html/web/blockmap.js report/html/web/tables.js report/html/web/detail.js \
	report/html/web/report.js
WEB_DIFF = $(WEB_SHARED) report/html/web/diff.js
WEB_STYLE = report/html/web/theme.css report/html/web/style.css
WEB_JOIN = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
	sed -e '/^import {$$/,/^} from/d' -e '/^import /d' -e 's/^export //' $^ >$@

report/html/web/report.bundle.js: $(WEB_REPORT)
	$(WEB_JOIN)
report/html/web/diff.bundle.js: $(WEB_DIFF)
	$(WEB_JOIN)
report/html/web/bundle.css: $(WEB_STYLE)
	$(WEB_JOIN)

WEB_BUNDLES = report/html/web/report.bundle.js report/html/web/diff.bundle.js report/html/web/bundle.css
PAGE_TEXTS = report/html/web/page.html report/html/web/report.html report/html/web/diff.html
BUILT_SOURCES += $(WEB_BUNDLES:=.inc) $(PAGE_TEXTS:=.inc)
CLEANFILES += $(WEB_BUNDLES)
EXTRA_DIST += $(WEB_REPORT) report/html/web/diff.js $(WEB_STYLE) $(PAGE_TEXTS) \
	report/html/web/.eslintrc.json report/html/web/tsconfig.json report/html/web/types.d.ts

PAGE_TOOL_LIBS = src/libcommand.la src/libcore.la src/libbase.la $(COMMAND_LIBS) -ldl

check_PROGRAMS += tests/browser/write_trace
tests_browser_write_trace_LDADD = $(PAGE_TOOL_LIBS)
EXTRA_DIST += tests/browser/conftest.py tests/browser/pages.py tests/browser/traces.py \
	 tests/browser/test_command.py \
	tests/browser/test_data.py tests/browser/test_real_runs.py tests/browser/test_safety.py \
	tests/browser/test_several.py tests/browser/test_training.py tests/browser/test_views.py

# It needs Playwright, which scripts/test installs in .venv.
PAGE_INTERPRETER = $(firstword $(wildcard $(srcdir)/.venv/bin/python) python3)
EXTRA_PROGRAMS += tests/bench/page_trace
CLEANFILES += tests/bench/page_trace
tests_bench_page_trace_LDADD = $(PAGE_TOOL_LIBS)
EXTRA_DIST += tests/bench/page.py

.PHONY: bench-page
bench-page: all
	$(MAKE) $(AM_MAKEFLAGS) tests/bench/page_trace
	$(PAGE_INTERPRETER) $(srcdir)/tests/bench/page.py $(builddir)
