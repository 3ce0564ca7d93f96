# `make bench` runs every benchmark; `make bench BENCH_FLAGS=--help` lists its options.
BENCH = tests/bench
BENCH_WORKER = $(BENCH)/allocators.shared
BENCH_CASES = $(BENCH)/case_pairs.c $(BENCH)/case_replay.c $(BENCH)/case_streams.c \
	$(BENCH)/case_pitched.c $(BENCH)/measure.c
BENCH_PEERS = $(BENCH)/peers/gpuheap.so $(BENCH)/peers/cub.so
BENCH_INTERPRETER = $(firstword $(wildcard $(srcdir)/.venv/bin/python) python3)

check_DATA += $(BENCH_WORKER) $(BENCH_PEERS)
CLEANFILES += $(BENCH_WORKER) $(BENCH_PEERS) $(BENCH)/peers/rmm.so $(BENCH)/peers/torch.so
EXTRA_DIST += tests/workloads $(BENCH)/allocators.c $(BENCH_CASES) $(BENCH)/measure.h \
	$(BENCH)/spin.ptx \
	$(BENCH)/peer.h $(BENCH)/peers/cub.cpp $(BENCH)/peers/gpuheap.c $(BENCH)/peers/rmm.cpp \
	$(BENCH)/peers/torch.cpp $(BENCH)/contest.py $(BENCH)/results.py $(BENCH)/run.py \
	$(BENCH)/sections.py $(BENCH)/merge.py $(BENCH)/python_frames.py $(BENCH)/tensors.py

BUILT_SOURCES += $(BENCH)/spin.ptx.inc
$(BENCH_WORKER): $(BENCH)/spin.ptx.inc
$(BENCH_WORKER): $(BENCH_CASES) $(BENCH)/measure.h $(BENCH)/peer.h src/libcommand.la src/libbase.la
$(BENCH_WORKER): private PROGRAM_FLAGS = -O2 -I. $(patsubst -I%,-isystem %,$(COMMAND_CFLAGS)) \
	$(addprefix $(srcdir)/,$(BENCH_CASES))
$(BENCH_WORKER): private PROGRAM_LIBS = -lcuda src/.libs/libcommand.a src/.libs/libbase.a \
	-Wl,--as-needed $(COMMAND_LIBS)

# Every peer is built as its makers release it: optimised, and without assertions.
PEER_RECIPE = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(PROGRAM_LINK$(suffix $<)) $(PEER_FLAGS) $(PROGRAM_CPPFLAGS) -O3 -g0 -DNDEBUG -fPIC -shared \
	-o $@ $< $(PEER_LIBS) -L$(SIM_LIBDIR) -lcudart

$(BENCH)/peers/%.so: $(BENCH)/peers/%.c $(BENCH)/peer.h | $(SIM_CUDART)
	$(PEER_RECIPE)
$(BENCH)/peers/%.so: $(BENCH)/peers/%.cpp $(BENCH)/peer.h | $(SIM_CUDART)
	$(PEER_RECIPE)

$(BENCH)/peers/gpuheap.so: libgpuheap.la
$(BENCH)/peers/gpuheap.so: PEER_LIBS = -L.libs -lgpuheap
$(BENCH)/peers/cub.so: PEER_FLAGS = -isystem $(CUDA_HOME)/include/cccl

# RMM and PyTorch come from their makers' packages on PyPI, into the build folder. RMM 26.2 is the
# last whose pool is compiled from headers; later ones have NVIDIA's static runtime built in, and
# cannot reach the simulated device. PyTorch's package is for CUDA 13, and takes 500 MB to fetch.
WHEELS = $(abs_builddir)/$(BENCH)/wheels
CUDA_MAJOR = $(shell sed -n 's/^.define CUDA_VERSION *\(..\).*/\1/p' $(CUDA_HOME)/include/cuda.h)

$(BENCH)/wheels/rmm: REQUIREMENTS = librmm-cu$(CUDA_MAJOR)==26.2.0 'rapids-logger==0.2.*'
$(BENCH)/wheels/torch: REQUIREMENTS = torch==2.13.0
$(BENCH)/wheels/rmm $(BENCH)/wheels/torch:
	$(AM_V_GEN)rm -rf $@.part && $(BENCH_INTERPRETER) -m pip -q --disable-pip-version-check install \
		--no-deps --no-compile --retries 1 --target $@.part $(REQUIREMENTS) && mv $@.part $@

$(BENCH)/peers/rmm.so: | $(BENCH)/wheels/rmm
$(BENCH)/peers/rmm.so: PEER_FLAGS = -DLIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE \
	$(foreach dir,librmm/include/rapids librmm/include rapids_logger/include, \
	-isystem "$(WHEELS)/rmm/$(dir)")
$(BENCH)/peers/rmm.so: PEER_LIBS = -Wl,--disable-new-dtags -lrmm -lrapids_logger \
	$(foreach dir,librmm rapids_logger,-L"$(WHEELS)/rmm/$(dir)/lib64" \
	-Wl,-rpath,"$(WHEELS)/rmm/$(dir)/lib64")

$(BENCH)/peers/torch.so: | $(BENCH)/wheels/torch
$(BENCH)/peers/torch.so: PEER_FLAGS = -std=c++20 -isystem "$(WHEELS)/torch/torch/include"
$(BENCH)/peers/torch.so: PEER_LIBS = -L"$(WHEELS)/torch/torch/lib" -lc10_cuda -lc10 \
	-Wl,-rpath,"$(WHEELS)/torch/torch/lib"

# These compile only beside their packages, which the linters do not fetch.
$(BENCH)/peers/rmm.cpp.tidy $(BENCH)/peers/torch.cpp.tidy:
	@:
$(BENCH)/peers/cub.cpp.tidy: CPPFLAGS += -isystem $(CUDA_HOME)/include/cccl

# For scripts/bundle. The workloads are those that fit any device of 8 GB.
bundle-files: | bundle-bench
bundle-bench: $(BENCH_WORKER) $(BENCH_PEERS) \
		$(patsubst %,tests/workloads/%.csv.xz,analytics_pandas_joins gen_gpt2_kvcache sparse_amg_solve)
	$(MKDIR_P) "$${BUNDLE:?}/bench"
	cp $^ "$$BUNDLE/bench"
	ln -s "./installed$(libdir)" "$$BUNDLE/library"

clean-local: clean-wheels
clean-wheels:
	rm -rf $(BENCH)/wheels

bench-python: all
	$(BENCH_INTERPRETER) $(srcdir)/$(BENCH)/python_frames.py .libs/libgpuheap.so
bench-tensors: all
	$(BENCH_INTERPRETER) $(srcdir)/$(BENCH)/tensors.py ./gpuheap
bench-merge: all
	$(MAKE) $(AM_MAKEFLAGS) $(BENCH)/page_trace
	$(BENCH_INTERPRETER) $(srcdir)/$(BENCH)/merge.py $(builddir)

.PHONY: bench bench-merge bench-python bench-tensors bundle-bench clean-wheels
bench: all
	$(MAKE) $(AM_MAKEFLAGS) $(BENCH_WORKER) $(BENCH_PEERS)
	MAKE='$(MAKE)' $(BENCH_INTERPRETER) $(srcdir)/$(BENCH)/run.py $(builddir) \
		--toolkit-libraries $(CUDA_LIBDIR) $(BENCH_FLAGS)
