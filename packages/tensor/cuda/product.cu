// Dense products. N and T in a name say whether A and B are stored as they are used or transposed.
#include "tile.cuh"

constexpr int kMostProducts = 8;

// Products that do not depend on each other, such as the gradients of a small network's weights.
struct Products {
  Product all[kMostProducts];
  int count;
};

template <int Size, bool TransposesA, bool TransposesB>
__device__ void multiply(const Product& p) {
  Tile<Size> tile(p);
  tile.compute(Dense<!TransposesA>{p.a + tile.batch * p.aBatchStride, p.aStride},
               Dense<TransposesB>{p.b + tile.batch * p.bBatchStride, p.bStride});
}

KERNEL smallNN(Product p) { multiply<kSmall, false, false>(p); }
KERNEL smallNT(Product p) { multiply<kSmall, false, true>(p); }
KERNEL smallTN(Product p) { multiply<kSmall, true, false>(p); }
KERNEL smallTT(Product p) { multiply<kSmall, true, true>(p); }

PAIRED_KERNEL largeNN(Product p) { multiply<kLarge, false, false>(p); }
KERNEL largeNT(Product p) { multiply<kLarge, false, true>(p); }
KERNEL largeTN(Product p) { multiply<kLarge, true, false>(p); }

KERNEL groupedTN(Products products) {
  Product own = products.all[0];
#pragma unroll
  for (int i = 1; i < kMostProducts; i++) {
    if (i < products.count && blockIdx.x >= products.all[i].firstBlock) own = products.all[i];
  }
  multiply<kSmall, true, false>(own);
}
