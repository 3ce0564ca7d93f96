# Unit tests. Each tests/unit/NAME.c defines unit_suite() and becomes one program.
UNIT_LIBS = tests/unit/libunit.la $(CHECK_LIBS)
UNIT_CORE_LIBS = $(UNIT_LIBS) src/libcore.la src/libbase.la -ldl -lm
UNIT_COMMAND_LIBS = $(UNIT_LIBS) src/libcommand.la src/libcore.la src/libbase.la \
	$(COMMAND_LIBS) -ldl
AM_TESTS_ENVIRONMENT = export GPUHEAP_BUILD='$(abs_builddir)' GPUHEAP_SOURCE='$(abs_srcdir)';

check_LTLIBRARIES += tests/unit/libunit.la
tests_unit_libunit_la_SOURCES = tests/unit/unit.c tests/unit/unit.h

EXTRA_DIST += tests/conftest.py tests/harness.py tests/pytest.ini tests/requirements.txt \
	tests/requirements-report.txt tests/requirements-torch.txt \
	tests/fixtures tests/system

dist-hook:
	find $(distdir) -name __pycache__ -prune -exec rm -r {} +
include tests/programs/verdicts/local.mk
