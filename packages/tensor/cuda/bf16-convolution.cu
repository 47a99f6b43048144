// Convolution on tensor cores.
#include "convolution.cuh"
#include "tensor-cores.cuh"

KERNEL conv2dBf16(Product p, Window w) { convolve<TensorCores<kSmall>>(p, w); }
KERNEL conv2dWeightGradientBf16(Product p, Window w) { convolveForWeight<TensorCores<kSmall>>(p, w); }
KERNEL conv2dInputGradientBf16(Product p, Window w) { convolveForInput<TensorCores<kSmall>>(p, w); }
