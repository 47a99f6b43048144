// Dense products on tensor cores, named as in product.cu. The large ones take operands whose rows are whole float4s.
#include "tensor-cores.cuh"

template <int Size, bool TransposesA, bool TransposesB>
__device__ void multiply(const Product& p) {
  Tile<TensorCores<Size>>(p).template computeDense<TransposesA, TransposesB>();
}

KERNEL_AT(2) smallNNBf16(Product p) { multiply<kSmall, false, false>(p); }
KERNEL_AT(2) smallNTBf16(Product p) { multiply<kSmall, false, true>(p); }
KERNEL_AT(2) smallTNBf16(Product p) { multiply<kSmall, true, false>(p); }
KERNEL_AT(2) smallTTBf16(Product p) { multiply<kSmall, true, true>(p); }

KERNEL_AT(2) largeNNBf16(Product p) { multiply<kLarge, false, false>(p); }
KERNEL_AT(2) largeNTBf16(Product p) { multiply<kLarge, false, true>(p); }
KERNEL_AT(2) largeTNBf16(Product p) { multiply<kLarge, true, false>(p); }

KERNEL_AT(2) groupedNTBf16(Products products) { multiply<kSmall, false, true>(products.ofThisBlock()); }
KERNEL_AT(2) groupedTNBf16(Products products) { multiply<kSmall, true, false>(products.ofThisBlock()); }
