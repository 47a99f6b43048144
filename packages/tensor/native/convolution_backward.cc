// The backward pass. After 2 x 2 pooling only one patch in four has a gradient, and ReLU takes away more, so
// each image's live terms are listed and only those are summed: patches for the weights' gradient, and filters
// for the input's. In bf16 the operands are rounded and multiplied as floats: the terms of a sum lie too far apart
// to pair up, and a dense product at twice the rate would have four times the work.
#include <utility>

#include "convolution.h"
#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

// Each group of images sums its own weight gradient. Their number is fixed, and so is the order of the sum.
constexpr Index kMostGroups = 24;
// The vectors that stay in registers.
constexpr Index kMostVectors = 12;

struct Term {
  int32_t at;
  float factor;
};

struct Terms {
  const Term *begin, *end;
};

// to[row][x] += the sum over the terms of factor * from[at + row * fromRow + x], where `to` has no gaps.
template <int Rows, int Vectors>
void addTerms(Terms terms, const float* from, Index fromRow, float* to) {
  if (terms.begin == terms.end) return;
  Vec sums[Rows * Vectors];
#pragma GCC unroll 12
  for (int i = 0; i < Rows * Vectors; i++) sums[i] = load(to + i * kLanes);
  const Term* term = terms.begin;
  do {
    const float* source = from + term->at;
    const Vec factor = splat(term->factor);
#pragma GCC unroll 12
    for (int i = 0; i < Rows * Vectors; i++) {
      sums[i] += factor * load(source + i / Vectors * fromRow + i % Vectors * kLanes);
    }
  } while (++term < terms.end);
#pragma GCC unroll 12
  for (int i = 0; i < Rows * Vectors; i++) store(to + i * kLanes, sums[i]);
}

using AddTerms = void (*)(Terms, const float*, Index, float*);

template <int Rows, int... Less>
AddTerms adderOf(Index vectors, std::integer_sequence<int, Less...>) {
  static constexpr AddTerms kAdders[] = {addTerms<Rows, Less + 1>...};
  return kAdders[vectors - 1];
}

template <int Rows>
AddTerms adderOf(Index vectors) {
  return adderOf<Rows>(vectors, std::make_integer_sequence<int, kMostVectors / Rows>());
}

// A bit for each lane of a comparison's result.
inline unsigned laneBits(Vec mask) {
#if defined(__AVX512F__)
  return _mm512_movepi32_mask(__m512i(mask));
#elif defined(__AVX2__)
  return _mm256_movemask_ps(mask);
#elif defined(__SSE2__) && !defined(MILLRACE_LANES)
  return _mm_movemask_ps(mask);
#else
  unsigned bits = 0;
  for (Index lane = 0; lane < kLanes; lane++) bits |= Bits(mask)[lane] & (1u << lane);
  return bits;
#endif
}

// Calls body(i), in order, wherever winners[i] passes the test. A branch for each could not be predicted.
template <class Test, class Body>
inline void eachWhere(const float* winners, Index count, Test test, Body body) {
  for (Index first = 0; first < count; first += 64) {
    uint64_t bits = 0;
    eachVector(0, std::min<Index>(64, count - first), [&](auto at) {
      bits |= uint64_t(laneBits(Vec(test(at.get(winners + first, -1))))) << at.at;
    });
    for (; bits; bits &= bits - 1) body(first + __builtin_ctzll(bits));
  }
}

void transpose(const float* __restrict from, Index rows, Index columns, float* __restrict to) {
  for (Index column = 0; column < columns; column++) {
    for (Index row = 0; row < rows; row++) to[column * rows + row] = from[row * columns + column];
  }
}

// `addTerms` for one row of any number of vectors.
inline void addRow(Terms terms, Index vectors, const float* from, float* to) {
  for (Index v = 0; v < vectors; v += kMostVectors) {
    adderOf<1>(std::min(kMostVectors, vectors - v))(terms, from + v * kLanes, 0, to + v * kLanes);
  }
}

float sumOfFactors(Terms terms) {
  float even = 0, odd = 0;
  for (; terms.begin + 1 < terms.end; terms.begin += 2) {
    even += terms.begin[0].factor;
    odd += terms.begin[1].factor;
  }
  return even + odd + (terms.begin < terms.end ? terms.begin->factor : 0);
}

// What both gradients work from. In both, a row of a filter is a span rounded up to whole vectors.
struct Backward {
  const Convolution& layer;
  const Index windows = layer.windows(), filters = layer.filters, size = layer.size, area = layer.area();
  const Index outputs = windows * filters, paddedRow = layer.paddedRow();
  const Index vectors = divideUp(layer.span(), kLanes), row = vectors * kLanes, weightCount = filters * size * row;
  const std::vector<int32_t> patches = layer.patches();

  static void roundFactors(Term* term, const Term* end) {
    for (; term < end; term++) term->factor = rounded(term->factor);
  }

  // One image. `winners` is [filters, windows] here, and `sums` is [filters, size, row] and then [filters].
  void addWeightGradient(const float* padded, const float* winners, const float* gradient, Term* room,
                         float* sums) const {
    const Index step = layer.outputAt(1, 0), area = this->area;
    const int32_t* const starts = patches.data();
    auto isLive = [=](Vec place) { return (place >= 0.f) & (place < float(area)); };
    for (Index filter = 0; filter < filters; filter++) {
      const float *factors = gradient + layer.outputAt(0, filter), *places = winners + filter * windows;
      Term* end = room;
      eachWhere(places, windows, isLive, [&](Index window) {
        *end++ = {starts[window * area + Index(places[window])], factors[window * step]};
      });
      const Terms terms{room, end};
      sums[weightCount + filter] += sumOfFactors(terms);
      if (layer.isBf16) roundFactors(room, end);
      float* to = sums + filter * size * row;
      Index y = 0;
      // A short row alone would leave the processor waiting for its own sums.
      for (; 3 * vectors <= kMostVectors && y + 3 <= size; y += 3) {
        adderOf<3>(vectors)(terms, padded + y * paddedRow, paddedRow, to + y * row);
      }
      for (; y < size; y++) addRow(terms, vectors, padded + y * paddedRow, to + y * row);
    }
  }

  // One image. `weights` is [size, filters, row], with zeros after each span; `ends` has room for every patch.
  void addInputGradient(const float* weights, const float* winners, const float* gradient, Term* room,
                        const Term** ends, float* padded) const {
    const Index step = layer.outputAt(0, 1), row = this->row;
    Term* end = room;
    for (Index window = 0; window < windows; window++) {
      const float* factors = gradient + layer.outputAt(window, 0);
      for (Index place = 0; place < area; place++) {
        auto isHere = [=](Vec winner) { return winner == float(place); };
        eachWhere(winners + window * filters, filters, isHere, [&](Index filter) {
          *end++ = {int32_t(filter * row), factors[filter * step]};
        });
        ends[window * area + place] = end;
      }
    }
    if (layer.isBf16) roundFactors(room, end);
    // A row of all the filters at a time, so that it stays in the first-level cache.
    for (Index y = 0; y < size; y++) {
      const Term* begin = room;
      for (Index patch = 0; patch < windows * area; begin = ends[patch++]) {
        addRow({begin, ends[patch]}, vectors, weights + y * filters * row, padded + patches[patch] + y * paddedRow);
      }
    }
  }
};

}  // namespace

void convolutionWeightGradient(const Convolution& layer, const float* winners, const float* outputGradient,
                               float* weightGradient, float* biasGradient) {
  const Backward pass{layer};
  const Index groups = std::clamp<Index>(layer.images, 1, kMostGroups);
  const Index groupSize = pass.weightCount + divideUp(pass.filters, 16) * 16;
  thread_local Scratch sumScratch;
  float* const sums = sumScratch.take(groups * groupSize);

  const double groupWork = double(layer.images) / groups * pass.windows * pass.weightCount;
  inTasks(groups, groupWork, [&](Index group, auto next) {
    thread_local Scratch imageScratch, winnerScratch;
    float *padded = imageScratch.take(layer.paddedSize()), *byFilter = winnerScratch.take(pass.outputs);
    std::fill_n(padded, layer.paddedSize(), 0.f);
    std::vector<Term> room(pass.windows);
    for (; group >= 0; group = next()) {
      float* groupSums = sums + group * groupSize;
      std::fill_n(groupSums, groupSize, 0.f);
      for (Index image = layer.images * group / groups; image < layer.images * (group + 1) / groups; image++) {
        layer.pad(image, padded);
        transpose(winners + image * pass.outputs, pass.windows, pass.filters, byFilter);
        pass.addWeightGradient(padded, byFilter, outputGradient + image * pass.outputs, room.data(), groupSums);
      }
    }
  });

  eachVectorInParts(groupSize, 4.0 * groups, [=](auto at) {
    Vec total = at.get(sums);
    for (Index group = 1; group < groups; group++) total += at.get(sums + group * groupSize);
    at.put(sums, total);
  });
  layer.eachWeight([&](Index at, Index filter, Index y, Index x) {
    weightGradient[at] = sums[(filter * pass.size + y) * pass.row + x];
  });
  std::copy_n(sums + pass.weightCount, pass.filters, biasGradient);
}

void convolutionInputGradient(const Convolution& layer, const float* winners, const float* outputGradient,
                              float* inputGradient) {
  const Backward pass{layer};
  thread_local Scratch weightScratch;
  float* const weights = weightScratch.take(pass.weightCount);
  std::fill_n(weights, pass.weightCount, 0.f);
  layer.eachWeight([&](Index at, Index filter, Index y, Index x) {
    weights[(y * pass.filters + filter) * pass.row + x] = layer.operand(layer.weight[at]);
  });

  inTasks(layer.images, double(pass.windows) * pass.weightCount, [&](Index image, auto next) {
    thread_local Scratch imageScratch;
    float* padded = imageScratch.take(layer.paddedSize());
    std::vector<Term> room(pass.outputs);
    std::vector<const Term*> ends(pass.patches.size());
    const Index inputRow = layer.width * layer.channels;
    for (; image >= 0; image = next()) {
      const Index at = image * pass.outputs;
      std::fill_n(padded, layer.paddedSize(), 0.f);
      pass.addInputGradient(weights, winners + at, outputGradient + at, room.data(), ends.data(), padded);
      for (Index y = 0; y < layer.height; y++) {
        std::copy_n(padded + layer.paddedAt(y), inputRow, inputGradient + (image * layer.height + y) * inputRow);
      }
    }
  });
}

}  // namespace millrace
