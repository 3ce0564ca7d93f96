# Libtool cannot install into a path that holds a space, so what it links is copied here.
# $(call install_shared,FOLDER,LIBRARY.la...)
shared_files = $(foreach la,$1,$(wildcard $(dir $(la)).libs/$(notdir $(la:.la=.so))*))
install_shared = $(MKDIR_P) "$(DESTDIR)$1" && for file in $(call shared_files,$2); do \
	if test -L $$file; then cp -Pf $$file "$(DESTDIR)$1"; \
	else $(INSTALL_PROGRAM) $$file "$(DESTDIR)$1"; fi || exit; done
uninstall_shared = rm -f $(foreach file,$(call shared_files,$2),"$(DESTDIR)$1/$(notdir $(file))")

install-exec-local: gpuheap libgpuheap.la $(SIM_SHARED) src/compat/libafcuda.la
	$(MKDIR_P) "$(DESTDIR)$(bindir)"
	$(INSTALL_PROGRAM) gpuheap "$(DESTDIR)$(bindir)"
	$(call install_shared,$(libdir),libgpuheap.la)
	$(call install_shared,$(simdir),$(SIM_SHARED))
	$(call install_shared,$(arrayfiredir),src/compat/libafcuda.la)

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = gpuheap.pc
gpuheap.pc: gpuheap.pc.in Makefile
	$(AM_V_GEN)sed -e 's|[@]PACKAGE_VERSION@|$(VERSION)|' \
		-e 's|[@]LIB_TO_INCLUDE@|$(call relative,$(libdir),$(includedir))|' $< >$@

completiondir = $(datadir)/bash-completion/completions
completion_DATA = packaging/gpuheap
packaging/gpuheap: packaging/gpuheap.bash
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp $< $@

# A page for the command and one for each that its help lists.
MAN_FOLDER = packaging/man1
MAN_HELP = ./gpuheap
$(MAN_FOLDER)/gpuheap.1: gpuheap packaging/man.awk
	$(AM_V_GEN)rm -rf $(@D) && $(MKDIR_P) $(@D) && $(MAN_HELP) --help >$(@D)/help && \
	sed -n '/^Commands:/,/^$$/s/^  //p' $(@D)/help >$(@D)/commands && \
	page() { $(AWK) -f $(srcdir)/packaging/man.awk -v page="$$1" -v purpose="$$2" \
		-v version=$(VERSION) -v commands="$$(cut -d' ' -f1 $(@D)/commands | xargs)"; } && \
	while read -r name purpose; do \
		$(MAN_HELP) $$name --help | page gpuheap-$$name "$$purpose" >$(@D)/gpuheap-$$name.1; \
	done <$(@D)/commands && \
	page gpuheap 'cache and trace the GPU memory of a CUDA program' <$(@D)/help >$@

all-local: $(MAN_FOLDER)/gpuheap.1

# The manual keeps its layout, so that its links work.
MANUAL = README.md LICENSE docs examples
install-data-local: $(MAN_FOLDER)/gpuheap.1
	$(MKDIR_P) "$(DESTDIR)$(mandir)/man1"
	$(INSTALL_DATA) $(MAN_FOLDER)/*.1 "$(DESTDIR)$(mandir)/man1"
	$(MANUAL_FILES) | while read -r file; do \
		$(MKDIR_P) "$(DESTDIR)$(docdir)/$$(dirname $$file)" && \
		$(INSTALL_DATA) $(srcdir)/$$file "$(DESTDIR)$(docdir)/$$file" || exit; \
	done
MANUAL_FILES = (cd $(srcdir) && find $(MANUAL) -type f ! -name '*.shared' ! -name '.*')

uninstall-local:
	rm -f "$(DESTDIR)$(bindir)/gpuheap"
	$(call uninstall_shared,$(libdir),libgpuheap.la)
	$(call uninstall_shared,$(simdir),$(SIM_SHARED))
	rm -rf "$(DESTDIR)$(simdir)/__pycache__"
	$(call uninstall_shared,$(arrayfiredir),src/compat/libafcuda.la)
	rm -f "$(DESTDIR)$(mandir)"/man1/gpuheap.1 "$(DESTDIR)$(mandir)"/man1/gpuheap-*.1
	$(MANUAL_FILES) | while read -r file; do rm -f "$(DESTDIR)$(docdir)/$$file"; done

clean-local:
	rm -rf $(MAN_FOLDER)

CLEANFILES += gpuheap.pc packaging/gpuheap
EXTRA_DIST += gpuheap.pc.in packaging/gpuheap.bash packaging/man.awk packaging/conda.txt \
	packaging/requirements-wheel.txt packaging/wheel.py pyproject.toml \
	packaging/debian examples/cmake tests/programs/leaky.c
