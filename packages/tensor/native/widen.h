// Weights that are stored in bf16. A product widens one panel of them at a time, just before it packs that panel.
#pragma once

#include "matmul.h"

namespace millrace {

// A vector of values, or the first `count` of one with zeros after them.
inline Vec widened(const Bf16* from, Index count = kLanes) {
  uint16_t __attribute__((vector_size(kLanes * sizeof(Bf16)))) halves = {};
  std::memcpy(&halves, from, count * sizeof(Bf16));
#if defined(__AVX2__) && !defined(__AVX512F__)
  return Vec(Bits(_mm256_cvtepu16_epi32(__m128i(halves))) << 16);  // GCC converts by halves
#else
  return Vec(__builtin_convertvector(halves, Bits) << 16);
#endif
}

inline Vec valuesAt(const float* array, Whole at) { return at.get(array); }
inline Vec valuesAt(const float* array, Tail at) { return at.get(array); }
inline Vec valuesAt(const Bf16* array, Whole at) { return widened(array + at.at); }
inline Vec valuesAt(const Bf16* array, Tail at) { return widened(array + at.at, at.count); }

inline void widen(const Bf16* from, Index count, float* to) {
  eachVector(0, count, [=](auto at) { at.put(to, valuesAt(from, at)); });
}

// The corner [rows, columns] of b in float32: where it lies, or in `room`.
inline Matrix asFloats(Matrix b, Index, Index, float*) { return b; }
inline Matrix asFloats(MatrixOf<Bf16> b, Index rows, Index columns, float* room) {
  if (b.columnStride != 1) return asFloats(b.transposed(), columns, rows, room).transposed();
  for (Index row = 0; row < rows; row++) widen(b.from(row, 0).data, columns, room + row * columns);
  return rowMajor(room, columns);
}

}  // namespace millrace
