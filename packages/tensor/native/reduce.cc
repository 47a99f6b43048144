#include "reduce.h"

#include <type_traits>

#include "functions.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr double kWorkPerValue = 8;
// A long sum is added up in pieces of this many terms, so that its rounding error grows slowly.
constexpr Index kPiece = 256, kBand = 256;

template <class Combine>
void reduceRows(const Around& s, const float* input, float* output, float start, Combine combine) {
  inRanges(s.outer, 1, s.length * kWorkPerValue, [&](Index begin, Index end) {
    for (Index row = begin; row < end; row++) {
      const float* values = input + row * s.length;
      Vec total = splat(start);
      for (Index first = 0; first < s.length; first += kPiece * kLanes) {
        Vec piece = splat(start);
        eachVector(first, std::min(s.length, first + kPiece * kLanes),
                   [&](auto at) { piece = combine(piece, at.get(values, start)); });
        total = combine(total, piece);
      }
      float lanes[2 * kLanes] = {};
      for (Index half = kLanes / 2; half > 0; half /= 2) {
        store(lanes, total);
        total = combine(total, load(lanes + half));
      }
      output[row] = total[0];
    }
  });
}

template <class Combine>
void reduceColumns(const Around& s, const float* input, float* output, float start, Combine combine) {
  const Index bands = divideUp(s.inner, kBand);
  inRanges(s.outer * bands, 1, s.length * std::min(s.inner, kBand) * kWorkPerValue, [&](Index begin, Index end) {
    for (Index job = begin; job < end; job++) {
      const Index outer = job / bands, left = job % bands * kBand, width = std::min(kBand, s.inner - left);
      const float* values = input + outer * s.length * s.inner + left;
      float* totals = output + outer * s.inner + left;
      std::fill_n(totals, width, start);
      for (Index first = 0; first < s.length; first += kPiece) {
        const Index last = std::min(s.length, first + kPiece);
        eachVector(0, width, [&](auto at) {
          Vec piece = splat(start);
          for (Index row = first; row < last; row++) piece = combine(piece, at.get(values + row * s.inner));
          at.put(totals, combine(at.get(totals), piece));
        });
      }
    }
  });
}

template <class Combine>
void reduceFloats(const Around& s, const Array& input, const Array& output, float start, Combine combine) {
  const auto run = s.inner == 1 ? reduceRows<Combine> : reduceColumns<Combine>;
  run(s, static_cast<float*>(input.data), static_cast<float*>(output.data), start, combine);
}

// Calls body(index of the line, index of its first value). Its values are `inner` apart.
template <class Body>
void eachLine(const Around& s, Body body) {
  inRanges(s.outer * s.inner, kLine, 4 * s.length * kWorkPerValue, [&](Index begin, Index end) {
    for (Index line = begin; line < end; line++) body(line, line / s.inner * s.length * s.inner + line % s.inner);
  });
}

// Integers wrap around.
template <class Number>
Number plus(Number a, Number b) {
  if constexpr (std::is_floating_point_v<Number>) return a + b;
  else return Number(uint32_t(a) + uint32_t(b));
}

template <class Number>
void reduceOneByOne(Reduction reduction, const Around& s, const Number* input, int32_t* output) {
  const bool wantsLargest = reduction == kLargest || reduction == kPlaceOfLargest;
  eachLine(s, [&](Index line, Index first) {
    Number best = input[first];
    Index place = 0;
    for (Index i = 1; i < s.length; i++) {
      const Number value = input[first + i * s.inner];
      if (reduction == kSum) best = plus(best, value);
      else if (wantsLargest ? value > best : value < best) best = value, place = i;
    }
    if constexpr (std::is_integral_v<Number>) output[line] = reduction < kPlaceOfLargest ? best : int32_t(place);
    else output[line] = int32_t(place);
  });
}

}  // namespace

void reduce(Reduction reduction, const Around& s, const Array& input, const Array& output) {
  if (input.type != Array::kFloat || reduction >= kPlaceOfLargest) {
    input.typed([&](auto* values) { reduceOneByOne(reduction, s, values, static_cast<int32_t*>(output.data)); });
  } else if (reduction == kSum) {
    reduceFloats(s, input, output, 0, [](Vec a, Vec b) { return a + b; });
  } else if (reduction == kLargest) {
    reduceFloats(s, input, output, -INFINITY, [](Vec a, Vec b) { return larger(a, b); });
  } else {
    reduceFloats(s, input, output, INFINITY, [](Vec a, Vec b) { return smaller(a, b); });
  }
}

void scan(const Around& s, bool exclusive, bool reverse, const Array& input, const Array& output) {
  input.typed([&](auto* values) {
    auto* sums = static_cast<decltype(values)>(output.data);
    eachLine(s, [&](Index, Index first) {
      std::remove_pointer_t<decltype(values)> sum = 0;
      for (Index i = 0; i < s.length; i++) {
        const Index at = first + (reverse ? s.length - 1 - i : i) * s.inner;
        const auto next = plus(sum, values[at]);
        sums[at] = exclusive ? sum : next;
        sum = next;
      }
    });
  });
}

void gather(const Around& s, Index count, const int32_t* ids, const void* input, void* output) {
  const Index bytes = s.inner * sizeof(float);
  inRanges(s.outer * count, 1, (s.inner + kLine) * kWorkPerValue, [&](Index begin, Index end) {
    for (Index row = begin; row < end; row++) {
      const Index id = ids[row % count];
      char* to = static_cast<char*>(output) + row * bytes;
      if (id < 0 || id >= s.length) std::memset(to, 0, bytes);
      else std::memcpy(to, static_cast<const char*>(input) + (row / count * s.length + id) * bytes, bytes);
    }
  });
}

// Each thread owns some of the rows, and looks through all the ids for them.
void scatterAdd(Index rows, Index width, Index count, const int32_t* ids, const float* values, float* sums) {
  inRanges(rows, 1, double(rows + count) * width / rows * kWorkPerValue, [&](Index begin, Index end) {
    std::fill(sums + begin * width, sums + end * width, 0.f);
    for (Index i = 0; i < count; i++) {
      if (ids[i] < begin || ids[i] >= end) continue;
      float* sum = sums + ids[i] * width;
      eachVector(0, width, [&](auto at) { at.put(sum, at.get(sum) + at.get(values + i * width)); });
    }
  });
}

}  // namespace millrace
