// Works through a group one relation at a time, so that the messages H W_r stay in the cache and the [R, S, D]
// array of all of them never exists. Many small relations are shared among lanes, each with a sum of its own;
// the lanes follow from the shapes alone, so the number of threads changes no bit.
#include "graph_convolution.h"

#include <atomic>
#include <cmath>

#include "panels.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr Index kMostLanes = 32, kRelationsPerLane = 3;
// A relation with more floats than this on one side is itself worth splitting among threads.
constexpr Index kMostFloatsInLane = 1 << 18;
// What a float costs to load and add, and a row to start, in multiply-adds of a matrix product.
constexpr double kWorkPerFloat = 6, kEdgesPerRow = 4;

// Runs a relation's loops on the calling thread inside a lane, and on the pool otherwise.
struct Workers {
  bool inLane;

  template <class Body>
  void eachRow(Index rows, double work, const Body& body) const {
    auto range = [&](Index begin, Index end) {
      for (Index row = begin; row < end; row++) body(row);
    };
    if (inLane) range(0, rows);
    else inRanges(rows, 1, work / std::max<Index>(rows, 1), range);
  }

  void product(const Product& product, Matrix b) const {
    if (inLane) multiplyHere(product, b);
    else multiply(product, b);
  }
};

// to = (add ? to : 0) + factor * the sum of the rows of `from` that are listed and kept.
struct RowSum {
  const int32_t *first, *last;
  const float* from;
  Index width;
  float factor;
  float* to;
  bool add;
};

template <int Vectors, class Keeps>
inline void sumColumns(const RowSum& s, Index column, const Keeps& keeps) {
  Vec sums[Vectors] = {};
  for (const int32_t* entry = s.first; entry < s.last; entry++) {
    if (!keeps(*entry)) continue;
    const float* row = s.from + *entry * s.width + column;
#pragma GCC unroll 8
    for (int v = 0; v < Vectors; v++) sums[v] += load(row + v * kLanes);
  }
#pragma GCC unroll 8
  for (int v = 0; v < Vectors; v++) {
    float* to = s.to + column + v * kLanes;
    store(to, s.add ? load(to) + sums[v] * s.factor : sums[v] * s.factor);
  }
}

template <class Keeps>
inline void sumRows(const RowSum& s, const Keeps& keeps) {
  Index column = 0;
  for (; column + 8 * kLanes <= s.width; column += 8 * kLanes) sumColumns<8>(s, column, keeps);
  for (; column + 4 * kLanes <= s.width; column += 4 * kLanes) sumColumns<4>(s, column, keeps);
  for (; column + 2 * kLanes <= s.width; column += 2 * kLanes) sumColumns<2>(s, column, keeps);
  eachVector(column, s.width, [&](auto at) {
    Vec sum{};
    for (const int32_t* entry = s.first; entry < s.last; entry++) {
      if (keeps(*entry)) sum += at.get(s.from + *entry * s.width);
    }
    at.put(s.to, s.add ? at.get(s.to) + sum * s.factor : sum * s.factor);
  });
}

class Relation {
 public:
  Relation(const Convolution& c, Index r, Workers workers)
      : c_(c), r_(r), workers_(workers), weights_(c.weights + r * c.inputWidth * c.width) {}

  void forward(float* output, bool add) const {
    thread_local Scratch scratch;
    const Index S = c_.sources, F = c_.inputWidth, D = c_.width;
    float* messages = scratch.take(S * D);
    if (c_.input) {
      workers_.product({S, D, F, rowMajor(droppedInput(), F), messages, D}, rowMajor(weights_, D));
    } else if (c_.features.offsets) {
      product(c_.features, S, weights_, messages, false, [&](Index s) { return featuresFactor(s); },
              [&](Index s, Index f) { return keeps(s, f); });
    } else {
      scaleRows(weights_, S, messages, [&](Index s) { return identityFactor(s); });
    }
    product(c_.edges.from(r_ * c_.targets), c_.targets, messages, output, add,
            [&](Index t) { return targetFactor(t); }, keepAll);
  }

  void backward(const float* outputGradient, float* allWeightsGradient, float* inputGradient, bool add) const {
    thread_local Scratch scaledScratch, messagesScratch;
    const Index S = c_.sources, F = c_.inputWidth, D = c_.width;
    float* weightsGradient = allWeightsGradient + r_ * F * D;
    float* scaled = scaledScratch.take(c_.targets * D);
    scaleRows(outputGradient, c_.targets, scaled, [&](Index t) { return targetFactor(t); });
    Pattern edges = c_.edges.from(r_ * S);
    if (!c_.input && !c_.features.offsets) {
      return product(edges, S, scaled, weightsGradient, false, [&](Index s) { return identityFactor(s); }, keepAll);
    }
    float* messages = messagesScratch.take(S * D);
    product(edges, S, scaled, messages, false, [&](Index s) { return c_.input ? 1.f : featuresFactor(s); }, keepAll);
    if (!c_.input) {
      return product(c_.features, F, messages, weightsGradient, false, [](Index) { return 1.f; },
                     [&](Index f, Index s) { return keeps(s, f); });
    }
    float* dropped = droppedInput();
    workers_.product({F, D, S, rowMajor(dropped, F).transposed(), weightsGradient, D}, rowMajor(messages, D));
    workers_.product({S, F, D, rowMajor(messages, D), dropped, F}, rowMajor(weights_, D).transposed());
    drop(dropped, inputGradient, add);
  }

 private:
  static constexpr auto keepAll = [](Index, Index) { return true; };

  float targetFactor(Index t) const { return c_.targetScales[r_ * c_.targets + t]; }
  float sourceScale(Index s) const { return c_.sourceScales[r_ * c_.sources + s]; }
  float kept(Index at) const { return c_.dropout.rate ? c_.dropout.factors(at)[0] : 1; }
  float identityFactor(Index s) const { return sourceScale(s) * kept(r_ * c_.sources + s); }
  float featuresFactor(Index s) const { return sourceScale(s) / (1 - c_.dropout.rate); }
  bool keeps(Index s, Index f) const { return kept((r_ * c_.sources + s) * c_.inputWidth + f); }

  // Also brings the rows into aligned memory in one sweep, before they are read in the edges' order.
  template <class Factor>
  void scaleRows(const float* from, Index rows, float* to, const Factor& factorOf) const {
    const Index D = c_.width;
    workers_.eachRow(rows, rows * D * kWorkPerFloat, [&](Index row) {
      const float factor = factorOf(row), *source = from + row * D;
      float* target = to + row * D;
      eachVector(0, D, [=](auto at) { at.put(target, at.get(source) * factor); });
    });
  }

  // Applies the mask and the sources' scales to an [S, F] array.
  void drop(const float* from, float* to, bool add) const {
    const Index F = c_.inputWidth, first = r_ * c_.sources * F;
    const Dropout dropout = c_.dropout;
    workers_.eachRow(c_.sources, c_.sources * F * kWorkPerFloat, [&](Index s) {
      const float factor = sourceScale(s);
      eachVector(s * F, (s + 1) * F, [=](auto at) {
        Vec value = at.get(from) * factor;
        if (dropout.rate) value *= dropout.factors(first + at.at);
        at.put(to, add ? at.get(to) + value : value);
      });
    });
  }

  float* droppedInput() const {
    thread_local Scratch scratch;
    float* dropped = scratch.take(c_.sources * c_.inputWidth);
    drop(c_.input, dropped, false);
    return dropped;
  }

  template <class Factor, class Keeps>
  void product(Pattern pattern, Index rows, const float* from, float* to, bool add, const Factor& factorOf,
               const Keeps& isKept) const {
    const Index D = c_.width;
    double work = (pattern.offsets[rows] - pattern.offsets[0] + kEdgesPerRow * rows) * D * kWorkPerFloat;
    workers_.eachRow(rows, work, [&](Index row) {
      const int32_t *first = pattern.columns + pattern.offsets[row], *last = pattern.columns + pattern.offsets[row + 1];
      sumRows({first, last, from, D, factorOf(row), to + row * D, add},
              [&](Index column) { return isKept(row, column); });
    });
  }

  const Convolution& c_;
  const Index r_;
  const Workers workers_;
  const float* const weights_;
};

// Calls visit(relation, sum, add) for every relation, and leaves the total of their sums in `total` [size].
// Each relation has `edgeRows` rows of c.edges.
template <class Visit>
void sumOverRelations(const Convolution& c, Index edgeRows, Index size, float* total, const Visit& visit) {
  const Index R = c.relations, D = c.width, widest = std::max(D, c.input ? c.inputWidth : 0);
  const Index lanes = std::min(kMostLanes, R / kRelationsPerLane);
  if (lanes < 2 || std::max(c.targets, c.sources) * widest > kMostFloatsInLane) {
    for (Index r = 0; r < R; r++) visit(Relation(c, r, {false}), total, r > 0);
    return;
  }
  auto workBefore = [&](Index r) {
    double edges = c.edges.offsets[r * edgeRows] + kEdgesPerRow * r * (c.targets + c.sources);
    return (edges * kWorkPerFloat + (c.input ? double(r) * c.sources * c.inputWidth : 0)) * D;
  };
  Index starts[kMostLanes + 1] = {0};
  for (Index lane = 1; lane < lanes; lane++) {
    Index r = starts[lane - 1] + 1;
    while (r < R - (lanes - lane) && workBefore(r) + workBefore(r + 1) < 2 * workBefore(R) * lane / lanes) r++;
    starts[lane] = r;
  }
  starts[lanes] = R;

  thread_local Scratch scratch;
  float* sums = scratch.take(lanes * size);
  std::atomic<Index> next{0};
  inParts(std::min<int>(lanes, partsFor(workBefore(R))), [&](int) {
    for (Index lane; (lane = next++) < lanes;) {
      for (Index r = starts[lane]; r < starts[lane + 1]; r++) {
        visit(Relation(c, r, {true}), sums + lane * size, r > starts[lane]);
      }
    }
  });
  eachVectorInParts(size, lanes * kWorkPerFloat, [=](auto at) {
    Vec sum = at.get(sums);
    for (Index lane = 1; lane < lanes; lane++) sum += at.get(sums + lane * size);
    at.put(total, sum);
  });
}

// 0 for a row of zeros, which so stays zero and passes no gradient.
float inverseLength(const float* row, Index width) {
  Vec squares{};
  eachVector(0, width, [&](auto at) { squares += at.get(row) * at.get(row); });
  float total = sumLanes(squares);
  return total == 0 ? 0 : 1 / std::sqrt(total);
}

}  // namespace

void convolve(const Convolution& c, float* output) {
  sumOverRelations(c, c.targets, c.targets * c.width, output,
                   [](const Relation& relation, float* sum, bool add) { relation.forward(sum, add); });
}

void convolveBackward(const Convolution& c, const float* outputGradient, float* weightsGradient,
                      float* inputGradient) {
  sumOverRelations(c, c.sources, c.input ? c.sources * c.inputWidth : 0, inputGradient,
                   [=](const Relation& relation, float* sum, bool add) {
                     relation.backward(outputGradient, weightsGradient, sum, add);
                   });
}

void sumUnitRows(const float* const* groups, Index count, Index rows, Index width, bool relu, float* output) {
  Workers{false}.eachRow(rows, 2 * kWorkPerFloat * count * rows * width, [=](Index row) {
    float* to = output + row * width;
    for (Index group = 0; group < count; group++) {
      const float *from = groups[group] + row * width, factor = inverseLength(from, width);
      eachVector(0, width, [=](auto at) {
        Vec sum = at.get(from) * factor + (group > 0 ? at.get(to) : Vec{});
        at.put(to, relu && group == count - 1 ? atLeast(sum, Vec{}) : sum);
      });
    }
  });
}

void sumUnitRowsBackward(const float* group, const float* output, const float* outputGradient, Index rows,
                         Index width, float* gradient) {
  Workers{false}.eachRow(rows, 3 * kWorkPerFloat * rows * width, [=](Index row) {
    const Index begin = row * width, end = begin + width;
    const float factor = inverseLength(group + begin, width);
    auto passed = [=](auto at) {
      Vec value = at.get(outputGradient);
      return output ? (at.get(output) > 0.f ? value : Vec{}) : value;
    };
    Vec products{};
    eachVector(begin, end, [&](auto at) { products += passed(at) * at.get(group); });
    const float along = sumLanes(products) * factor;
    eachVector(begin, end, [&](auto at) { at.put(gradient, (passed(at) - at.get(group) * factor * along) * factor); });
  });
}

}  // namespace millrace
