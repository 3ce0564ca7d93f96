# Plain CUDA programs. From DIR/NAME.c, .cpp or .cu these rules make:
#
#   DIR/NAME.shared   linked to libcudart.so
#   DIR/NAME.static   linked to the stand-in for libcudart_static.a
#   DIR/NAME.nvidia   linked to NVIDIA's libcudart_static.a
#   DIR/NAME.driver   linked to libcuda.so alone
#
# None has an rpath, so LD_LIBRARY_PATH chooses between the simulator and a real driver. List a
# program in check_DATA and CLEANFILES, and its source in EXTRA_DIST. Give it more with
# `DIR/NAME.shared: PROGRAM_FLAGS = ...` or PROGRAM_LIBS.

SIM_LIBDIR = src/sim/.libs
# For the LDADD of programs that Automake builds.
SIM_DRIVER = src/sim/libcuda.la
SIM_CUDART = src/sim/libcudart.la

PROGRAM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -I$(srcdir)/src $(CUDA_CPPFLAGS) -g -O1
PROGRAM_WARNINGS = -Wall -Wextra -Wno-missing-field-initializers $(WERROR)
# LDFLAGS carries a sanitizer's runtime, which a program needs to load a library that uses one.
PROGRAM_LINK.c = $(CC) -std=c11 $(PROGRAM_WARNINGS) $(LDFLAGS)
PROGRAM_LINK.cpp = $(CXX) -std=c++17 $(PROGRAM_WARNINGS) $(LDFLAGS)
PROGRAM_LINK.cu = $(NVCC) -std=c++17 -cudart none -cudadevrt none \
	$(foreach flag,$(LDFLAGS),-Xcompiler '"$(flag)"')

PROGRAM_CUDA.shared = -lcudart
PROGRAM_CUDA.static = -lruntime
PROGRAM_CUDA.nvidia = $(CUDA_LIBDIR)/libcudart_static.a -lrt
PROGRAM_CUDA.driver = -lcuda

PROGRAM_RECIPE = $(AM_V_GEN)$(MKDIR_P) $(@D) && \
	$(PROGRAM_LINK$(suffix $<)) $(PROGRAM_CPPFLAGS) $(PROGRAM_FLAGS) -o $@ $< -L$(SIM_LIBDIR) \
	$(PROGRAM_CUDA$(suffix $@)) $(PROGRAM_LIBS) -lpthread -ldl -lm

%.shared: %.c | $(SIM_CUDART) $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.shared: %.cpp | $(SIM_CUDART) $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.shared: %.cu | $(SIM_CUDART) $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.static: %.c src/sim/libruntime.la | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.static: %.cpp src/sim/libruntime.la | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.static: %.cu src/sim/libruntime.la | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.nvidia: %.c | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.nvidia: %.cpp | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.nvidia: %.cu | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.driver: %.c | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.driver: %.cpp | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)
%.driver: %.cu | $(SIM_DRIVER)
	$(PROGRAM_RECIPE)

# For tests/system/test_auto_free.py. tests/hardware/local.mk builds the second.
check_DATA += tests/programs/auto_free.shared
CLEANFILES += tests/programs/auto_free.shared
EXTRA_DIST += tests/programs/auto_free.c tests/programs/generated.c
tests/programs/auto_free.shared: PROGRAM_LIBS = -lcuda

include tests/programs/accounting/local.mk
include tests/programs/behaviour/local.mk
include tests/programs/hooks/local.mk
include tests/programs/record/local.mk
include tests/programs/use/local.mk
include tests/hardware/local.mk
