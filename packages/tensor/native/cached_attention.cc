// A single query would fill one lane of attention.cc's blocks. Here a head's values lie along the lanes, the cache is
// read where it lies, and the threads share out chunks of keys, whose softmaxes are joined at the end.
#include "cached_attention.h"

#include <cmath>

#include "dot.h"
#include "largest.h"
#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr Index kChunk = 64, kKeysAtOnce = 4;
constexpr double kWorkPerValue = 8;

// What one head takes from one chunk: its largest score, and sums with weights that are relative to that.
struct Part {
  float* data;

  static Index sizeFor(Index width) { return width + 2; }
  float& largest() const { return data[0]; }
  float& total() const { return data[1]; }
  float* sums() const { return data + 2; }
};

// `keys` and `values` point at the chunk's first row of the key head.
void attendToChunk(const Attention& a, const float* query, const float* keys, const float* values, Index count,
                   Part part) {
  const Index stride = a.keyHeads * a.width;
  // Past the end the last row is read again, and gets a weight of zero.
  auto rowAt = [=](Index t) { return std::min(t, count - 1) * stride; };
  float weights[kChunk];
  for (Index t = 0; t < count; t += kKeysAtOnce) {
    Vec products[kKeysAtOnce] = {};
    eachVector(0, a.width, [&](auto at) {
#pragma GCC unroll 4
      for (Index i = 0; i < kKeysAtOnce; i++) products[i] += at.get(query) * at.get(keys + rowAt(t + i));
    });
#pragma GCC unroll 4
    for (Index i = 0; i < kKeysAtOnce; i++) weights[t + i] = foldLanes(products[i]);
  }
  const float largest = part.largest() = largestOf(weights, count);
  Vec total{};
  eachVector(0, count, [&](auto at) {
    const Vec weight = at.only(exponential(at.get(weights) - largest));
    store(weights + at.at, weight);
    total += weight;
  });
  part.total() = foldLanes(total);
  eachVector(0, a.width, [&](auto at) {
    Vec sums[kKeysAtOnce] = {};
    for (Index t = 0; t < count; t += kKeysAtOnce) {
#pragma GCC unroll 4
      for (Index i = 0; i < kKeysAtOnce; i++) sums[i] += weights[t + i] * at.get(values + rowAt(t + i));
    }
    at.put(part.sums(), (sums[0] + sums[1]) + (sums[2] + sums[3]));
  });
}

void attendWithOneQuery(const Attention& a) {
  const Index width = a.width, first = a.keys - a.window, chunks = divideUp(a.window, kChunk);
  const Index group = a.heads / a.keyHeads;
  thread_local Scratch scratch;
  float* const query = scratch.take(a.heads * (width + chunks * Part::sizeFor(width)));
  auto partOf = [&](Index chunk, Index head) {
    return Part{query + a.heads * width + (chunk * a.heads + head) * Part::sizeFor(width)};
  };
  for (Index at = 0; at < a.heads * width; at += width) {
    a.turn(a.query + at, 1, a.keys - 1, 1, 1 / std::sqrt(float(width)), query + at);
  }
  inRanges(chunks * a.heads, group, std::min(kChunk, a.window) * width * kWorkPerValue, [&](Index begin, Index end) {
    for (Index task = begin; task < end; task++) {
      const Index chunk = task / a.heads, head = task % a.heads, from = first + chunk * kChunk;
      const Index at = (from * a.keyHeads + head / group) * width, count = std::min(kChunk, a.keys - from);
      attendToChunk(a, query + head * width, a.key + at, a.value + at, count, partOf(chunk, head));
    }
  });
  for (Index head = 0; head < a.heads; head++) {
    float *const out = a.output + head * width, largest = -INFINITY, total = 0;
    for (Index chunk = 0; chunk < chunks; chunk++) largest = std::max(largest, partOf(chunk, head).largest());
    std::fill_n(out, width, 0.f);
    for (Index chunk = 0; chunk < chunks; chunk++) {
      const Part part = partOf(chunk, head);
      const float share = std::exp(part.largest() - largest);
      total += share * part.total();
      eachVector(0, width, [&](auto at) { at.put(out, at.get(out) + share * at.get(part.sums())); });
    }
    eachVector(0, width, [&](auto at) { at.put(out, at.get(out) / total); });
  }
}

}  // namespace

void cachedAttention(Attention a, float* keys, float* values) {
  const Index held = a.keys - a.queries, stride = a.keyHeads * a.width;
  for (Index at = 0; at < a.queries * stride; at += a.width) {
    a.turn(a.key + at, 1, held + at / stride, 1, 1, keys + held * stride + at);
  }
  std::copy_n(a.value, a.queries * stride, values + held * stride);
  a.key = keys;
  a.value = values;
  a.areKeysTurned = true;
  if (a.queries == 1) attendWithOneQuery(a);
  else attentionForward(a);
}

}  // namespace millrace
