// Dense products. N and T in a name say whether A and B are stored as they are used or transposed.
#include "float-cores.cuh"

template <int Size, bool TransposesA, bool TransposesB>
__device__ void multiply(const Product& p) {
  Tile<FloatCores<Size>>(p).template computeDense<TransposesA, TransposesB>();
}

KERNEL smallNN(Product p) { multiply<kSmall, false, false>(p); }
KERNEL smallNT(Product p) { multiply<kSmall, false, true>(p); }
KERNEL_AT(2) smallTN(Product p) { multiply<kSmall, true, false>(p); }
KERNEL smallTT(Product p) { multiply<kSmall, true, true>(p); }

KERNEL_AT(2) largeNN(Product p) { multiply<kLarge, false, false>(p); }
KERNEL_AT(2) largeNT(Product p) { multiply<kLarge, false, true>(p); }
KERNEL_AT(2) largeTN(Product p) { multiply<kLarge, true, false>(p); }

KERNEL_AT(2) groupedNT(Products products) { multiply<kSmall, false, true>(products.ofThisBlock()); }
KERNEL_AT(2) groupedTN(Products products) { multiply<kSmall, true, false>(products.ofThisBlock()); }
