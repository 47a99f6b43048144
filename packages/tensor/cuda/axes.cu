// Work along the middle axis of [outer, length, inner], other than sums of floats. Values are 32-bit words.
#include "common.cuh"

struct Around {
  int outer, length, inner, isInteger;

  // Of the line's first value. The others are `inner` apart.
  __device__ int start(int line) const { return line / inner * length * inner + line % inner; }

  __device__ int plus(int a, int b) const {
    return isInteger ? unsigned(a) + b : __float_as_int(__int_as_float(a) + __int_as_float(b));
  }
  __device__ bool isLess(int a, int b) const { return isInteger ? a < b : __int_as_float(a) < __int_as_float(b); }
  __device__ bool isNan(int a) const { return !isInteger && isnan(__int_as_float(a)); }
};

// In the order of REDUCTIONS in src/primitives/primitives.ts.
enum Reduction { kSum, kLargest, kSmallest, kPlaceOfLargest, kPlaceOfSmallest };

struct Candidate {
  int word, place;  // a place of -1 for none
};

// The largest or smallest is NaN if any is. Its place passes over a NaN, unless that comes first, as in tfjs.
__device__ Candidate better(const Around& s, int reduction, Candidate a, Candidate b) {
  if (a.place < 0 || b.place < 0) return a.place < 0 ? b : a;
  if (reduction == kSum) return {s.plus(a.word, b.word), 0};
  const Candidate early = a.place < b.place ? a : b, late = a.place < b.place ? b : a;
  if (s.isNan(early.word)) return reduction < kPlaceOfLargest || early.place == 0 ? early : late;
  if (s.isNan(late.word)) return reduction < kPlaceOfLargest ? late : early;
  const bool wantsLargest = reduction == kLargest || reduction == kPlaceOfLargest;
  return (wantsLargest ? s.isLess(early.word, late.word) : s.isLess(late.word, early.word)) ? late : early;
}

// Gives [outer, chunks, inner]. `lanes` is 32 where a line's values are neighbours, and otherwise 1, when
// neighbouring lines are.
KERNEL reduce(int count, int lanes, int chunks, Around s, int reduction, const int* input, int* output) {
  if (threadIndex() >= count) return;
  const int line = threadIndex() / lanes, lane = threadIndex() % lanes, chunk = line / s.inner % chunks;
  const int start = line / s.inner / chunks * s.length * s.inner + line % s.inner;
  Candidate best{0, -1};
#pragma unroll 4
  for (int i = chunk * lanes + lane; i < s.length; i += chunks * lanes) {
    best = better(s, reduction, best, {input[start + i * s.inner], i});
  }
  for (int distance = lanes / 2; distance > 0; distance /= 2) {
    const Candidate other{__shfl_xor_sync(kAllLanes, best.word, distance), __shfl_xor_sync(kAllLanes, best.place, distance)};
    best = better(s, reduction, best, other);
  }
  if (lane == 0) output[line] = reduction < kPlaceOfLargest ? best.word : best.place;
}

KERNEL scan(int lines, Around s, int exclusive, int reverse, const int* input, int* output) {
  if (threadIndex() >= lines) return;
  const int start = s.start(threadIndex());
  for (int i = 0, sum = 0; i < s.length; i++) {
    const int at = start + (reverse ? s.length - 1 - i : i) * s.inner, next = s.plus(sum, input[at]);
    output[at] = exclusive ? sum : next;
    sum = next;
  }
}

// output: [outer, ids, inner]
KERNEL gather(int count, Around s, int idCount, const int* ids, const int* input, int* output) {
  const int i = threadIndex(), row = i / s.inner;
  if (i >= count) return;
  const unsigned id = ids[row % idCount];
  output[i] = id < s.length ? input[(row / idCount * s.length + id) * s.inner + i % s.inner] : 0;
}
