// Matrix products on the calling thread, for kernels that already run on the pool.
#pragma once

#include <initializer_list>

#include "matmul_bf16.h"
#include "prefetcher.h"
#include "scratch.h"

namespace millrace {

constexpr Index kTileRows = 6, kPanel = 2 * kLanes;

// A right-hand side in panels of kPanel columns. The panel that starts at a column lies at column * columnStep.
struct Panels {
  const float* data;
  Index rowStride, columnStep;

  Panels fromRow(Index row) const { return {data + row * rowStride, rowStride, columnStep}; }
};

// A row-major b where it lies. Its rows must be readable up to a whole vector.
inline Panels unpacked(const float* data, Index stride) { return {data, stride, 1}; }

inline Index packedSize(Index k, Index n) { return k * divideUp(n, kPanel) * kPanel; }
Panels pack(Matrix b, Index k, Index n, float* room);
inline Panels pack(Matrix b, Index k, Index n, Arena& arena) { return pack(b, k, n, arena.take(packedSize(k, n))); }

// In float32. Reads a where it lies, and gives no row sums. Each of `upcoming` gets a turn before each tile.
void multiplyPanels(const Product& product, Panels b, std::initializer_list<Prefetcher*> upcoming = {});

inline Index tilesOf(Index m, Index n) { return divideUp(m, kTileRows) * divideUp(n, kPanel); }

// For a small b that is used once.
inline void multiplyHere(const Product& product, Matrix b) {
  if (product.isBf16) return multiplyBf16(product, b);
  thread_local Scratch scratch;
  multiplyPanels(product, pack(b, product.k, product.n, scratch.take(packedSize(product.k, product.n))));
}

// The pieces of a blocked product: one packed panel [k, kPanel], and one tile from its own rows of a.
void packPanel(Matrix b, Index k, Index columns, float* panel);
void multiplyTileAt(const Product& product, Index row, Index column, Matrix a, const float* panel);

}  // namespace millrace
