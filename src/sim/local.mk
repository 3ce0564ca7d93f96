# The simulated device: stand-ins with the names, sonames and symbol versions of NVIDIA's libraries.

# The parser of the settings also serves the command, which checks them before it starts a program.
src_libcommand_la_SOURCES += src/sim/settings.c src/sim/settings.h

simdir = $(pkglibdir)/sim
SIM_SHARED = src/sim/libcuda.la src/sim/libcudart.la src/sim/libcupti.la src/sim/libnvrtc.la \
	src/sim/libnvidia-ml.la src/sim/libcublas-sim.la src/sim/libcudnn-sim.la
noinst_LTLIBRARIES += $(SIM_SHARED)

# -Bsymbolic: a preloaded library must see only the calls that it would see on a real driver.
SIM_LINK = $(SHARED) -no-undefined -Wl,-z,nodelete -Wl,-Bsymbolic
SIM_TOOLKIT_LINK = $(SIM_LINK) -version-number 13 -Wl,--default-symver

src_sim_libcuda_la_SOURCES = src/sim/private.h src/sim/settings.c \
	src/sim/driver/entry.h src/sim/driver/objects.h \
	src/sim/driver/allocation.c src/sim/driver/array.c src/sim/driver/capacity.c \
	src/sim/driver/capture.c src/sim/driver/context.c src/sim/driver/copy.c \
	src/sim/driver/green.c src/sim/driver/host.c src/sim/driver/lock.c \
	src/sim/driver/code.h src/sim/driver/cuobjdump.c src/sim/driver/image.c src/sim/driver/launch.c \
	src/sim/driver/library.c src/sim/driver/ptx.c src/sim/tool.c src/sim/tool.h \
	src/sim/driver/graph.c src/sim/driver/graph.h src/sim/driver/graph_memory.c \
	src/sim/driver/instance.c src/sim/driver/node.c src/sim/driver/user_object.c \
	src/sim/driver/managed.c src/sim/driver/slab.c src/sim/driver/texture.c \
	src/sim/driver/transfer.c src/sim/formats.h \
	src/sim/machine.h src/sim/usage.c src/sim/usage.h \
	src/sim/driver/device.c src/sim/driver/entry.c src/sim/driver/event.c \
	src/sim/driver/handle.c src/sim/driver/ipc.c src/sim/driver/memory.c \
	src/sim/driver/missing.c src/sim/driver/module.c src/sim/driver/pointer.c src/sim/driver/pool.c \
	src/sim/driver/stream.c src/sim/driver/virtual.c src/sim/driver/work.c
src_sim_libcuda_la_LIBADD = src/libbase.la -ldl
src_sim_libcuda_la_LDFLAGS = $(SIM_LINK) -version-number 1

# The runtime's archive is also the stand-in for libcudart_static.a.
noinst_LTLIBRARIES += src/sim/libruntime.la
src_sim_libruntime_la_SOURCES = src/sim/runtime/functions.h src/sim/runtime/runtime.h \
	src/sim/runtime/array.c src/sim/runtime/graph.c \
	src/sim/runtime/copy.c src/sim/runtime/device.c src/sim/runtime/memory.c \
	src/sim/runtime/program.c src/sim/runtime/state.c src/sim/runtime/stream.c
src_sim_libruntime_la_LIBADD = src/libbase.la -ldl
src_sim_libcudart_la_SOURCES = src/sim/runtime/missing.c
src_sim_libcudart_la_LIBADD = src/sim/libruntime.la
src_sim_libcudart_la_LDFLAGS = $(SIM_LINK) -version-number $(CUDA_MAJOR) -Wl,--default-symver

src_sim_libcupti_la_SOURCES = src/sim/settings.c \
	src/sim/cupti/activity.c src/sim/cupti/buffers.c src/sim/cupti/buffers.h \
	src/sim/cupti/calls.c src/sim/cupti/client.h src/sim/cupti/control.c src/sim/cupti/missing.c
src_sim_libcupti_la_LIBADD = src/libbase.la -ldl
src_sim_libcupti_la_LDFLAGS = $(SIM_TOOLKIT_LINK)

src_sim_libnvidia_ml_la_SOURCES = src/sim/settings.c src/sim/usage.c \
	src/sim/nvml/devices.c src/sim/nvml/nvml.h src/sim/nvml/processes.c
src_sim_libnvidia_ml_la_LIBADD = src/libbase.la -ldl
src_sim_libnvidia_ml_la_LDFLAGS = $(SIM_LINK) -version-number 1

# These two have names of their own: they are preloaded beside NVIDIA's, as math/math.h explains.
src_sim_libcublas_sim_la_SOURCES = src/sim/math/cublas.c src/sim/math/launch.c src/sim/math/math.h
src_sim_libcublas_sim_la_LIBADD = src/libbase.la -ldl
src_sim_libcublas_sim_la_LDFLAGS = $(SIM_LINK) -avoid-version
src_sim_libcudnn_sim_la_SOURCES = src/sim/math/cudnn.c src/sim/math/cudnn.h \
	src/sim/math/cudnn_graph.c src/sim/math/cudnn_rnn.c src/sim/math/launch.c
src_sim_libcudnn_sim_la_LIBADD = src/libbase.la -ldl
src_sim_libcudnn_sim_la_LDFLAGS = $(SIM_LINK) -avoid-version
EXTRA_DIST += src/sim/math/cublas.def src/sim/math/cudnn.def

# A build folder too has it beside the libraries.
dist_sim_DATA = src/sim/python/sitecustomize.py
noinst_DATA = src/sim/.libs/sitecustomize.py
src/sim/.libs/sitecustomize.py: src/sim/python/sitecustomize.py
	$(AM_V_GEN)$(MKDIR_P) $(@D) && cp -f $< $@

src_sim_libnvrtc_la_SOURCES = \
	src/sim/nvrtc/compiler.c src/sim/nvrtc/compiler.h src/sim/nvrtc/program.c src/sim/tool.c
src_sim_libnvrtc_la_LDFLAGS = $(SIM_TOOLKIT_LINK)
EXTRA_DIST += src/sim/nvrtc/prelude.hpp
BUILT_SOURCES += src/sim/nvrtc/prelude.hpp.inc
src/sim/nvrtc/compiler.lo: src/sim/nvrtc/prelude.hpp.inc

# The names of result codes and of driver calls come from the toolkit's headers.
SIM_NAMES = src/sim/driver_results.def src/sim/runtime_results.def src/sim/cupti_results.def \
	src/sim/nvrtc_results.def src/sim/driver_calls.def src/sim/runtime_calls.def
BUILT_SOURCES += $(SIM_NAMES)
src/sim/driver_results.def: SIM_FIND = \(CUDA_SUCCESS\|CUDA_ERROR_[A-Z0-9_]*\)
src/sim/runtime_results.def: SIM_FIND = \(cudaSuccess\|cudaError[A-Z][A-Za-z0-9]*\)
src/sim/cupti_results.def: SIM_FIND = \(CUPTI_SUCCESS\|CUPTI_ERROR_[A-Z0-9_]*\)
src/sim/nvrtc_results.def: SIM_FIND = \(NVRTC_SUCCESS\|NVRTC_ERROR_[A-Z0-9_]*\)
src/sim/driver_calls.def: SIM_FIND = CUPTI_DRIVER_TRACE_CBID_\(cu[A-Za-z0-9_]*\)
src/sim/runtime_calls.def: SIM_FIND = CUPTI_RUNTIME_TRACE_CBID_\(cuda[A-Za-z0-9_]*\)
$(SIM_NAMES):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		$(CC) -E $(CUDA_CPPFLAGS) -include cupti.h -include driver_types.h -include nvrtc.h \
			-x c /dev/null >$@.i && \
		sed -n '/FORCE_INT/d; s/^ *$(SIM_FIND) *= *[0-9].*/X(\1)/p' $@.i >$@ && rm $@.i
src/sim/driver/entry.lo src/sim/runtime/state.lo src/sim/cupti/calls.lo src/sim/cupti/control.lo \
	src/sim/nvrtc/program.lo: $(SIM_NAMES)

# So do the names of all functions, and the driver's versions of them.
SIM_FUNCTIONS = src/sim/driver_functions.def src/sim/runtime_functions.def \
	src/sim/cupti_functions.def
BUILT_SOURCES += $(SIM_FUNCTIONS)
src/sim/driver_functions.def: SIM_EDIT = s/^ *typedef .*PFN_\(cu[A-Za-z0-9]*\)_v\([0-9]*\)).*/X(\1, \2)/p
src/sim/runtime_functions.def: SIM_EDIT = s/^ *extern .*cudaError_t  *\(cuda[A-Za-z0-9_]*\) *(.*/X(\1)/p
src/sim/cupti_functions.def: SIM_EDIT = s/^ *CUptiResult  *\(cupti[A-Za-z0-9_]*\) *(.*/X(\1)/p
$(SIM_FUNCTIONS):
	$(AM_V_GEN)$(MKDIR_P) $(@D) && \
		$(CC) -E $(CUDA_CPPFLAGS) -include cudaTypedefs.h -include cuda_runtime_api.h \
			-include cupti.h -include cupti_profiler_target.h -include cupti_target.h \
			-x c /dev/null >$@.i && \
		sed -n '$(SIM_EDIT)' $@.i | sort -u >$@ && rm $@.i
src/sim/driver/missing.lo src/sim/runtime/missing.lo src/sim/cupti/missing.lo: $(SIM_FUNCTIONS)

if HAVE_CHECK
SIM_UNIT_TESTS = tests/unit/sim_graphs tests/unit/sim_memory \
	tests/unit/sim_settings tests/unit/sim_driver tests/unit/sim_streams \
	tests/unit/sim_cupti tests/unit/sim_nvrtc
check_PROGRAMS += $(SIM_UNIT_TESTS)
TESTS += $(SIM_UNIT_TESTS)
# An RPATH outranks LD_LIBRARY_PATH, which may lead to NVIDIA's own libraries.
SIM_TEST_LINK = -no-install -Wl,--disable-new-dtags
tests_unit_sim_settings_SOURCES = tests/unit/sim_settings.c
tests_unit_sim_settings_LDADD = $(UNIT_LIBS) src/sim/settings.lo src/libbase.la -ldl
tests_unit_sim_driver_SOURCES = tests/unit/sim_driver.c tests/unit/sim.h
tests_unit_sim_driver_LDADD = $(UNIT_LIBS) $(SIM_DRIVER) -ldl
tests_unit_sim_driver_LDFLAGS = $(SIM_TEST_LINK)
tests_unit_sim_graphs_SOURCES = tests/unit/sim_graphs.c tests/unit/sim.h
tests_unit_sim_graphs_LDADD = $(UNIT_LIBS) $(SIM_DRIVER)
tests_unit_sim_graphs_LDFLAGS = $(SIM_TEST_LINK)
tests_unit_sim_memory_SOURCES = tests/unit/sim_memory.c tests/unit/sim.h
tests_unit_sim_memory_LDADD = $(UNIT_LIBS) $(SIM_DRIVER)
tests_unit_sim_memory_LDFLAGS = $(SIM_TEST_LINK)
tests_unit_sim_streams_SOURCES = tests/unit/sim_streams.c tests/unit/sim.h
tests_unit_sim_streams_LDADD = $(UNIT_LIBS) $(SIM_DRIVER)
tests_unit_sim_streams_LDFLAGS = $(SIM_TEST_LINK)
tests_unit_sim_cupti_SOURCES = tests/unit/sim_cupti.c tests/unit/sim.h
tests_unit_sim_cupti_LDADD = $(UNIT_LIBS) $(SIM_DRIVER) src/sim/libcupti.la
tests_unit_sim_cupti_LDFLAGS = $(SIM_TEST_LINK)
tests_unit_sim_nvrtc_SOURCES = tests/unit/sim_nvrtc.c tests/unit/sim.h
tests_unit_sim_nvrtc_LDADD = $(UNIT_LIBS) $(SIM_DRIVER) src/sim/libnvrtc.la
tests_unit_sim_nvrtc_LDFLAGS = $(SIM_TEST_LINK)
endif

if HAVE_NVCC
check_DATA += tests/programs/sim_kernels.shared
CLEANFILES += tests/programs/sim_kernels.shared
endif
EXTRA_DIST += tests/programs/sim_kernels.cu
