# What scripts/bundle packs, besides the installation.
HARDWARE = tests/hardware
HARDWARE_TEXT = $(HARDWARE)/check $(HARDWARE)/coverage.sql $(HARDWARE)/hits.sql \
	$(HARDWARE)/claims/torch_profiler.py
HARDWARE_PROBES = $(HARDWARE)/probe.shared $(HARDWARE)/probe.nvidia

check_PROGRAMS += tests/hardware/ask
tests_hardware_ask_SOURCES = tests/hardware/ask.c
tests_hardware_ask_LDADD = $(COMMAND_LIBS)

check_DATA += $(HARDWARE)/probe.shared
CLEANFILES += $(HARDWARE_PROBES)
EXTRA_DIST += $(HARDWARE_TEXT) $(HARDWARE)/probe.c
$(HARDWARE_PROBES): $(BEHAVIOUR)/cases.h $(BEHAVIOUR)/driver.h
$(HARDWARE_PROBES): PROGRAM_LIBS = -lcuda

# Copies them to the folder BUNDLE.
BUNDLE_TOP = $(HARDWARE_TEXT) $(HARDWARE_PROBES) tests/hardware/ask
BUNDLE_BEHAVIOUR = $(BEHAVIOUR_STEMS:=.shared) $(BEHAVIOUR_STEMS:=.nvidia) $(BEHAVIOUR)/plugin.so
bundle-files: $(BUNDLE_TOP) $(BUNDLE_BEHAVIOUR)
	$(MKDIR_P) "$${BUNDLE:?}/behaviour"
	cp $(filter-out $(BUNDLE_BEHAVIOUR),$^) "$$BUNDLE"
	cp $(BUNDLE_BEHAVIOUR) "$$BUNDLE/behaviour"
	ln -s "./installed$(bindir)/gpuheap" "$$BUNDLE/gpuheap"
	ln -s "./installed$(simdir)" "$$BUNDLE/simulator"
.PHONY: bundle-files
