# What scripts/bundle packs, besides the installation. A file in claims/, driver/ or programs/ needs
# no entry here.
HARDWARE = tests/hardware
HARDWARE_TEXT = $(HARDWARE)/check $(HARDWARE)/claim.sh
hardware_stems = $(patsubst $(srcdir)/%,%,$(basename $(wildcard $(srcdir)/$(HARDWARE)/$1)))
HARDWARE_PROBES = $(call hardware_stems,driver/*.c)
HARDWARE_CALLERS = $(call hardware_stems,programs/*.c) examples/api/expression \
	tests/programs/generated
if HAVE_NVCC
HARDWARE_PROBES += $(call hardware_stems,driver/*.cu)
HARDWARE_CALLERS += $(call hardware_stems,programs/*.cu) examples/solver
endif
HARDWARE_STEMS = $(HARDWARE_PROBES) $(HARDWARE_CALLERS)
HARDWARE_BUILT = $(HARDWARE_STEMS:=.shared) $(HARDWARE_STEMS:=.nvidia)

check_PROGRAMS += tests/hardware/ask
tests_hardware_ask_SOURCES = tests/hardware/ask.c
tests_hardware_ask_LDADD = $(COMMAND_LIBS)

check_DATA += $(HARDWARE_STEMS:=.shared)
CLEANFILES += $(HARDWARE_BUILT)
EXTRA_DIST += $(HARDWARE_TEXT) $(HARDWARE)/claims $(HARDWARE)/driver $(HARDWARE)/programs
$(HARDWARE_BUILT): $(BEHAVIOUR)/cases.h $(BEHAVIOUR)/driver.h $(HARDWARE)/driver/probe.h
$(HARDWARE_BUILT): PROGRAM_LIBS = -lcuda
tests/programs/generated.shared tests/programs/generated.nvidia: | src/sim/libnvrtc.la
tests/programs/generated.shared tests/programs/generated.nvidia: PROGRAM_LIBS = -lcuda -lnvrtc
examples/api/expression.shared examples/api/expression.nvidia: libgpuheap.la
examples/api/expression.shared examples/api/expression.nvidia: PROGRAM_LIBS = -L.libs -lgpuheap

# $(call bundle_programs,FOLDER,STEMS) copies both builds of each to a folder of BUNDLE.
bundle_programs = $(MKDIR_P) "$${BUNDLE:?}/$1" && cp $(2:=.shared) $(2:=.nvidia) "$$BUNDLE/$1"
bundle-files: $(HARDWARE_BUILT) $(BEHAVIOUR_STEMS:=.shared) $(BEHAVIOUR_STEMS:=.nvidia) \
		$(BEHAVIOUR)/plugin.so tests/hardware/ask
	$(call bundle_programs,driver,$(HARDWARE_PROBES))
	$(call bundle_programs,programs,$(HARDWARE_CALLERS))
	$(call bundle_programs,behaviour,$(BEHAVIOUR_STEMS))
	cp $(BEHAVIOUR)/plugin.so "$$BUNDLE/behaviour"
	cp -R $(addprefix $(srcdir)/,$(HARDWARE_TEXT) $(HARDWARE)/claims) tests/hardware/ask "$$BUNDLE"
	ln -s "./installed$(bindir)/gpuheap" "$$BUNDLE/gpuheap"
	ln -s "./installed$(simdir)" "$$BUNDLE/simulator"
.PHONY: bundle-files
