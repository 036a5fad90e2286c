# Rebuilds the kernel, checks it, and times it: `make`. Unlike the lab, this does not confine it.
#
#   make PEERS="peer:torch" PYTHON=python3   also times peers, in turns
#   make library                             build/kernel.so, for a CPU
#   make emulate                             checks a CUDA kernel on the CPU
#
# For CUDA, CUTLASS is the folder that holds cute/, and CUDA_HOME the one with bin/nvcc.

include task.mk

OUT ?= build
PYTHON ?= python3
CXXFLAGS := -std=c++20 -O2 -I.
HEADERS := $(wildcard *.h)

check: build/referee $(OUT)/player
	build/referee python=$(PYTHON) $(OUT)/player $(PEERS)

build/%.o: %.cpp $(HEADERS)
	@mkdir -p build
	$(CXX) $(CXXFLAGS) -c $< -o $@

build/task.o build/trial.o: CXXFLAGS += -O3 -march=native
build/referee.o build/child.o: CXXFLAGS += -O1
build/referee: $(addprefix build/, referee.o trial.o child.o task.o)
	$(CXX) $^ -pthread -o $@

ifeq ($(TARGET), cpu)

KERNEL ?= ../kernel.cpp
FAST := -O3 -march=native -ffp-contract=fast -fno-math-errno -fopenmp -fPIC
PARTS := $(addprefix build/, player.o cpu.o entry.o)
parts: build/referee $(PARTS)

build/entry.o: CXXFLAGS += -fPIC -march=native
$(OUT)/kernel.o: $(KERNEL) $(HEADERS)
	@mkdir -p $(OUT)
	$(CXX) $(CXXFLAGS) $(FAST) -MD -fopt-info-vec-optimized=$(OUT)/remarks -c $< -o $@

# Static, so that it needs to open no file.
$(OUT)/player: $(OUT)/kernel.o $(PARTS)
	$(CXX) $^ -static -fopenmp -o $@ 2>$(OUT)/linking || { grep -v -e dlopen -e gomp_target_init $(OUT)/linking; exit 1; }

library: $(OUT)/kernel.so
$(OUT)/kernel.so: $(OUT)/kernel.o build/entry.o
	$(CXX) $^ -shared -fopenmp -Wl,-Bsymbolic -o $@

else

KERNEL ?= ../kernel.cu
CUDA_HOME ?= /usr/local/cuda
NVCC := $(CUDA_HOME)/bin/nvcc -ccbin $(CXX) -gencode=arch=compute_$(ARCH),code=sm_$(ARCH)
INCLUDES := $(CUTLASS) $(CUDA_HOME)/include $(CUDA_HOME)/include/cccl
CXXFLAGS += $(addprefix -isystem , $(filter-out /usr/include, $(INCLUDES)))
SANITIZED := -O1 -g1 -fsanitize=address,alignment -fno-sanitize-recover=all -fno-strict-aliasing
EMULATED := $(addprefix build/, player.o entry.o emulator.o emulated_runtime.o cuda_sanitized.o)
PARTS := $(addprefix build/, player.o entry.o cuda.o)
parts: build/referee $(PARTS)
emulated_parts: parts $(EMULATED)

$(OUT)/kernel.o: $(KERNEL) $(HEADERS)
	@mkdir -p $(OUT)
	$(NVCC) -std=c++17 -O3 -I. -I$(CUTLASS) -DNDEBUG --expt-relaxed-constexpr -lineinfo \
	  --resource-usage --keep --keep-dir $(OUT) -MD -MF $(OUT)/kernel.d -c $< -o $@

$(OUT)/player: $(OUT)/kernel.o $(PARTS)
	$(NVCC) $^ -o $@

build/cuda_sanitized.o: cuda.cpp $(HEADERS)
	@mkdir -p build
	$(CXX) $(CXXFLAGS) $(SANITIZED) -c $< -o $@

$(OUT)/emulated: $(KERNEL) $(EMULATED) emulator.sed
	sed -E -z -f emulator.sed $< >$(OUT)/emulated.cpp
	$(CXX) $(CXXFLAGS) $(SANITIZED) -w -include emulated_cute.h $(OUT)/emulated.cpp $(EMULATED) \
	  -no-pie -o $@

emulate: build/referee $(OUT)/emulated
	build/referee timing=0 limit=600 $(OUT)/emulated

endif

.PHONY: check parts emulated_parts library emulate
