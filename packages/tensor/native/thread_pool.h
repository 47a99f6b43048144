// The one thread pool. Kernels split their outputs, never a sum, so results do not depend on thread count.
#pragma once

#include <algorithm>

#include "simd.h"

namespace millrace {

constexpr int kMaxThreads = 256;

void setThreadCount(int count);

// How many parts are worth the hand-over, for work of about this many multiply-adds.
int partsFor(double work);

void runParts(int parts, void (*run)(const void* context, int part), const void* context);

// Calls body(0) to body(parts - 1), possibly at the same time, and returns when all are done.
template <class Body>
void inParts(int parts, const Body& body) {
  runParts(parts, [](const void* context, int part) { (*static_cast<const Body*>(context))(part); }, &body);
}

// Where a part begins when `count` items are shared out in multiples of `step`.
inline Index partStart(Index count, Index step, int part, int parts) {
  return std::min(count, divideUp(count, step) * part / parts * step);
}

// Calls body(begin, end) on ranges that cover `count` items, each item costing about `itemWork`.
template <class Body>
void inRanges(Index count, Index step, double itemWork, const Body& body) {
  int parts = partsFor(count * itemWork);
  inParts(parts, [&](int part) {
    body(partStart(count, step, part, parts), partStart(count, step, part + 1, parts));
  });
}

// `eachVector` over a whole array, on the pool.
template <class Body>
void eachVectorInParts(Index count, double itemWork, const Body& body) {
  inRanges(count, 16, itemWork, [&](Index begin, Index end) { eachVector(begin, end, body); });
}

}  // namespace millrace
