// Work along the middle axis of [outer, length, inner], on float32 or int32.
#pragma once

#include "array.h"

namespace millrace {

struct Around {
  Index outer, length, inner;
};

// In the order of REDUCTIONS in src/primitives/primitives.ts.
enum Reduction { kSum, kLargest, kSmallest, kPlaceOfLargest, kPlaceOfSmallest };

// output: [outer, inner]
void reduce(Reduction reduction, const Around& sizes, const Array& input, const Array& output);

void scan(const Around& sizes, bool exclusive, bool reverse, const Array& input, const Array& output);

// output: [outer, count, inner], of 32-bit words. An id out of range gives zeros.
void gather(const Around& sizes, Index count, const int32_t* ids, const void* input, void* output);

// values [count, width] are added in order to the rows of sums [rows, width] that they name, if any.
void scatterAdd(Index rows, Index width, Index count, const int32_t* ids, const float* values, float* sums);

}  // namespace millrace
