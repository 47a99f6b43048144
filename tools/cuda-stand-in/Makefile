# Run by tools/setup-cuda-stand-in.sh, from the folder to build in.
MAKEFILE := $(lastword $(MAKEFILE_LIST))
VPATH := $(dir $(MAKEFILE))
OBJECTS := $(notdir $(patsubst %.cc,%.o,$(wildcard $(VPATH)*.cc)))
CUDA_INCLUDE = $(dir $(firstword $(filter %/cuda.h,$(shell $(NVCC) -M -x c++ -include cuda.h /dev/null))))

# Registers are read as any type and wrap around, and a product and a sum are fused only where the PTX says so.
FLAGS = -std=c++17 -O3 -march=native -fPIC -fvisibility=hidden -Wall -Wextra -isystem $(CUDA_INCLUDE) \
  -fno-strict-aliasing -fwrapv -ffp-contract=off -fno-math-errno -fno-trapping-math
ifeq ($(shell uname -m),x86_64)
FLAGS += -mprefer-vector-width=512
endif

# Renamed into place, since a running program may have the old one loaded.
libcuda.so.1: $(OBJECTS)
	$(CXX) -shared -pthread -Wl,-z,nodelete $(CXXFLAGS) $^ -o $@.new
	mv $@.new $@

%.o: %.cc $(MAKEFILE)
	$(CXX) $(FLAGS) $(CXXFLAGS) -MMD -MP -c $< -o $@

-include $(OBJECTS:.o=.d)
