# The programs of tests/system/test_hooks*.py.
HOOKS = tests/programs/hooks
HOOKS_FILES = $(HOOKS)/routes.driver $(HOOKS)/routes.plain \
	$(HOOKS)/runtime.nvidia_shared $(HOOKS)/recorded.shared $(HOOKS)/tolerant.shared \
	$(HOOKS)/ucx.driver $(HOOKS)/next_driver.so $(HOOKS)/captures.driver $(HOOKS)/peer_copy.shared \
	$(HOOKS)/routes.asan $(HOOKS)/race_free.shared $(HOOKS)/primary.shared \
	$(HOOKS)/nvtx_memory.shared $(HOOKS)/meanwhile.driver $(HOOKS)/awkward_driver.so
# A toolkit without nvcc has no static runtime either.
if HAVE_NVCC
HOOKS_FILES += $(HOOKS)/runtime.nvidia
endif

check_DATA += $(HOOKS_FILES)
CLEANFILES += $(HOOKS_FILES)
EXTRA_DIST += $(HOOKS)/captures.c $(HOOKS)/nvtx_memory.c $(HOOKS)/primary.c $(HOOKS)/race_free.c
EXTRA_DIST += $(HOOKS)/ucx.c $(HOOKS)/next_driver.c $(HOOKS)/recorded.c $(HOOKS)/routes.c \
	$(HOOKS)/peer_copy.c $(HOOKS)/runtime.c $(HOOKS)/tolerant.c $(HOOKS)/meanwhile.c \
	$(HOOKS)/awkward_driver.c

$(HOOKS)/routes.driver: PROGRAM_FLAGS = -DLINKED
$(HOOKS)/recorded.shared $(HOOKS)/primary.shared $(HOOKS)/peer_copy.shared: PROGRAM_LIBS = -lcuda
$(HOOKS)/race_free.shared: PROGRAM_FLAGS = -fsanitize=thread
$(HOOKS)/routes.asan: PROGRAM_FLAGS = -O0 -fsanitize=address
$(HOOKS)/routes.plain $(HOOKS)/routes.asan: $(HOOKS)/routes.c
	$(PROGRAM_RECIPE)
# The RPATH keeps NVIDIA's runtime ahead of the stand-in on LD_LIBRARY_PATH.
$(HOOKS)/runtime.nvidia_shared: $(HOOKS)/runtime.c
	$(PROGRAM_RECIPE) $(firstword $(wildcard $(CUDA_LIBDIR)/libcudart.so.1?)) \
		-Wl,--disable-new-dtags,-rpath,$(CUDA_LIBDIR)
$(HOOKS)/%.so: $(HOOKS)/%.c
	$(PROGRAM_RECIPE) -O0 -shared -fPIC

hooks-programs: $(HOOKS_FILES)
.PHONY: hooks-programs
