// The one thread pool. A sum is split by its shapes alone, so results do not depend on the number of threads.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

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

// Tasks of which each part has a stretch. It works through that, and then takes from the end of the others'.
class Tasks {
 public:
  Tasks(Index count, int parts);
  // -1 when none is left.
  Index next(int part);

 private:
  struct alignas(64) Stretch {
    std::atomic<uint64_t> bounds;  // the first task in the low half, the end in the high half
  };
  std::vector<Stretch> stretches_;
};

// For tasks that are large enough to even out cores of unequal speed. Each thread that gets any calls
// body(first task, next), where next() gives its further ones and then -1.
template <class Body>
void inTasks(Index count, double taskWork, const Body& body) {
  const int parts = std::clamp<Index>(count, 1, partsFor(count * taskWork));
  Tasks tasks(count, parts);
  inParts(parts, [&](int part) {
    auto next = [&] { return tasks.next(part); };
    if (Index first = next(); first >= 0) body(first, next);
  });
}

// `eachVector` over a whole array, on the pool.
template <class Body>
void eachVectorInParts(Index count, double itemWork, const Body& body) {
  inRanges(count, kLine, itemWork, [&](Index begin, Index end) { eachVector(begin, end, body); });
}

// The same over arrays that follow each other, so that many small ones are shared out as one large one is.
// `bodyFor(item)` gives the body for an item, which has a `count`.
template <class Item, class BodyFor>
void eachVectorOfAll(const std::vector<Item>& items, double itemWork, const BodyFor& bodyFor) {
  auto roomOf = [](const Item& item) { return divideUp(item.count, kLine) * kLine; };
  Index total = 0;
  for (const Item& item : items) total += roomOf(item);
  inRanges(total, kLine, itemWork, [&](Index begin, Index end) {
    for (const Item& item : items) {
      eachVector(std::max<Index>(begin, 0), std::min(end, item.count), bodyFor(item));
      begin -= roomOf(item), end -= roomOf(item);
    }
  });
}

}  // namespace millrace
