// A block of queries lies along the vector lanes, so a softmax needs no sum across lanes and a head of 8 values
// runs as well as one of 64. The block meets the keys a chunk at a time, and only that chunk's scores exist. The
// backward pass computes them again. Keys before a block's first document or window are skipped.
// One thread takes a whole key head, with all the query heads that read it.
// In bf16 each operand is paired up along its product's depth just before its use. The softmax stays float32.
#include "attention.h"

#include <cfloat>
#include <cmath>

#include "bf16.h"
#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

constexpr Index kBlock = 2 * kLanes, kChunk = 128;
// Keys, and the values in a head, are padded with zeros to a multiple of this.
constexpr Index kPadding = 8;
// In a narrower head the softmax and the conversions outweigh the products.
constexpr Index kLeastBf16Width = 32;

// 2^x for x up to about 0, and exactly 0 below -127. Relative error about 2e-7.
inline Vec powerOfTwo(Vec x) {
  constexpr float kRounder = 12582912 + 127;  // adding it leaves the biased exponent in the low bits
  x = atLeast(x, splat(-127));
  Vec shifted = x + kRounder, r = x - (shifted - kRounder);
  Vec series = r * 0.00132647271f + 0.00967151286f;
  series = series * r + 0.0555073375f;
  series = series * r + 0.240222421f;
  series = series * r + 0.693146978f;
  return (series * r + 1.f) * (Vec)((Bits)shifted << 23);
}

// Calls finish(row, v, sum) for each vector of a b, where a[row, i] is at row * rowStep + i * depthStep.
template <int Rows, int Vectors, class Vector = Vec, class Word, class Finish>
inline void multiplyInto(Index rows, Index depth, const Word* a, Index rowStep, Index depthStep, const Word* b,
                         Index bStep, Finish finish) {
  for (Index top = 0; top < rows; top += Rows) {
    Vector sums[Rows][Vectors] = {};
    const Word *left = a + top * rowStep, *right = b;
#pragma GCC unroll 2
    for (Index i = depth / kDepthOf<Word>; i > 0; i--, left += depthStep, right += bStep) {
#pragma GCC unroll 8
      for (int row = 0; row < Rows; row++) {
        if constexpr (std::is_same_v<Word, Pair>) {
          const Bits factor = splat(left[row * rowStep]);
          for (int v = 0; v < Vectors; v++) sums[row][v] = addProduct(sums[row][v], factor, load(right + v * kLanes));
        } else {
          Vector factor = left[row * rowStep] - Vector{};
          for (int v = 0; v < Vectors; v++) sums[row][v] += factor * load<Vector>(right + v * kLanes);
        }
      }
    }
#pragma GCC unroll 8
    for (int row = 0; row < Rows; row++) {
#pragma GCC unroll 2
      for (int v = 0; v < Vectors; v++) finish(top + row, v, sums[row][v]);
    }
  }
}

inline float* cell(float* block, Index row, int v) { return block + row * kBlock + v * kLanes; }

template <class Vector>
inline void addTo(float* at, Vector value) {
  store(at, load<Vector>(at) + value);
}

// A matrix as an operand whose depth runs along its rows. Floats stay where they are, and pairs go to `room`.
inline const float* along(const float* matrix, Index, Index, float*) { return matrix; }
inline const Pair* along(const float* matrix, Index rows, Index columns, Pair* room) {
  pairAlong(matrix, rows * columns, room);
  return room;
}

// The same where the depth runs down its columns, which fill whole vectors.
inline const float* down(const float* matrix, Index, Index, float*) { return matrix; }
inline const Pair* down(const float* matrix, Index rows, Index columns, Pair* room) {
  for (Index row = 0; row < rows; row += 2) {
    const float* from = matrix + row * columns;
    for (Index at = 0; at < columns; at += kLanes) {
      store(room + row / 2 * columns + at, pairedLanes(load(from + at), load(from + columns + at)));
    }
  }
  return room;
}

// One key head of one sequence, in a thread's own memory. P is the padded width.
template <class Word>
class KeyHead {
  static constexpr Index kDepth = kDepthOf<Word>;
  static constexpr bool kIsPaired = kDepth == 2;
  static constexpr int kRows = kIsPaired ? kPairTileRows : 4;
  static constexpr Index kWidthStep = kIsPaired ? std::max(kPadding, kLanes) : kPadding;

 public:
  KeyHead(const Attention& attention, Index index)
      : a(attention),
        sequence(index / a.keyHeads),
        keyHead(index % a.keyHeads),
        padded(divideUp(a.width, kWidthStep) * kWidthStep),
        keysSize(divideUp(a.keys, kPadding) * kPadding * padded),
        scale(1 / std::sqrt(float(a.width))) {
    thread_local Scratch scratch;
    const Index blockSize = padded * kBlock, cleared = 4 * keysSize + 5 * blockSize;
    const Index paired = kIsPaired ? (4 * keysSize + 4 * blockSize + kChunk * kBlock) / 2 : 0;
    float* next = scratch.take(cleared + 2 * kChunk * kBlock + paired);
    std::fill_n(next, cleared, 0.f);
    for (float** part : {&keys, &values, &keysGradient, &valuesGradient}) *part = next, next += keysSize;
    for (float** part : {&queryRows, &queryColumns, &outRows, &outColumns, &sums}) *part = next, next += blockSize;
    weights = next;
    slopes = next + kChunk * kBlock;
    for (Index t = 0; t < a.keys; t++) {
      if (a.areKeysTurned) std::copy_n(a.key + keyAt(t), a.width, keys + t * padded);
      else turn(a.key + keyAt(t), 1, t, 1, 1, keys + t * padded);
      std::copy_n(a.value + keyAt(t), a.width, values + t * padded);
    }
    Word* room = reinterpret_cast<Word*>(slopes + kChunk * kBlock);
    auto take = [&](Index values) { return std::exchange(room, room + (kIsPaired ? values / 2 : 0)); };
    const Index rows = keysSize / padded;
    keysAlong = along(keys, rows, padded, take(keysSize));
    keysDown = down(keys, rows, padded, take(keysSize));
    valuesAlong = along(values, rows, padded, take(keysSize));
    valuesDown = down(values, rows, padded, take(keysSize));
    for (Word*& part : blockRooms) part = take(blockSize);
    chunkRoom = take(kChunk * kBlock);
  }

  // Calls body() with each block of queries loaded.
  template <class Body>
  void eachBlock(Body body) {
    const Index group = a.heads / a.keyHeads;
    for (head = keyHead * group; head < (keyHead + 1) * group; head++) {
      for (first = 0; first < a.queries; first += kBlock) {
        count = std::min(kBlock, a.queries - first);
        position = a.keys - a.queries + first;
        earliest = firstKeyOf(position) / kPadding * kPadding;
        seen = divideUp(position + count, kPadding) * kPadding;
        // With this factor the scores are powers of two.
        for (Index q = 0; q < count; q++) {
          turn(a.query + queryAt(q), 1, position + q, 1, scale * float(M_LOG2E), queryRows + q * padded);
        }
        toColumns(queryRows, queryColumns);
        body();
      }
    }
  }

  void forward() {
    // Finite, since a query may see nothing of the first chunks.
    Vec largest[2] = {splat(-FLT_MAX), splat(-FLT_MAX)}, totals[2] = {};
    std::fill_n(sums, padded * kBlock, 0.f);
    const Word* const byQuery = down(queryColumns, padded, kBlock, blockRooms[0]);
    for (Index from = earliest; from < seen; from += kChunk) {
      const Index rows = std::min(kChunk, seen - from);
      float* const p = weights;
      timesColumns(keysAlong, from, rows, byQuery, [=](Index row, int v, Vec score) { store(cell(p, row, v), score); });
      hideUnseen(from, rows);
      Vec shrink[2];
      for (int v = 0; v < 2; v++) {
        Vec top = largest[v], other = top, total{};
        for (Index row = 0; row < rows; row += 2) {
          top = atLeast(top, load(cell(p, row, v)));
          other = atLeast(other, load(cell(p, row + 1, v)));
        }
        top = atLeast(top, other);
        for (Index row = 0; row < rows; row++) {
          Vec weight = powerOfTwo(load(cell(p, row, v)) - top);
          store(cell(p, row, v), weight);
          total += weight;
        }
        shrink[v] = powerOfTwo(largest[v] - top);
        totals[v] = totals[v] * shrink[v] + total;
        largest[v] = top;
        for (Index row = 0; a.dropout.rate > 0 && row < rows; row++) {
          store(cell(p, row, v), load(cell(p, row, v)) * kept(from + row, v));
        }
      }
      float* const out = sums;
      timesChunk(valuesDown, from, rows, p, [=](Index row, int v, Vec sum) {
        store(cell(out, row, v), load(cell(out, row, v)) * shrink[v] + sum);
      });
    }
    for (Index q = 0; q < count; q++) {
      const float total = totals[q / kLanes][q % kLanes], inverse = 1 / total;
      a.logSums[logSumAt(q)] = largest[q / kLanes][q % kLanes] + std::log2(total);
      float* out = a.output + queryAt(q);
      for (Index i = 0; i < a.width; i++) out[i] = sums[i * kBlock + q] * inverse;
    }
  }

  void backward(const AttentionGradients& gradients) {
    // A lane past the last query gets weights of zero.
    Vec logSums[2] = {splat(INFINITY), splat(INFINITY)}, expected[2] = {};
    for (Index q = 0; q < count; q++) {
      const float *gradient = gradients.output + queryAt(q), *out = a.output + queryAt(q);
      std::copy_n(gradient, a.width, outRows + q * padded);
      Vec products{};
      // Rounded like the products that it is subtracted from.
      auto operand = [](Vec value) { return kIsPaired ? rounded(value) : value; };
      eachVector(0, a.width, [&](auto at) { products += operand(at.get(gradient)) * at.get(out); });
      expected[q / kLanes][q % kLanes] = sumLanes(products);
      logSums[q / kLanes][q % kLanes] = a.logSums[logSumAt(q)];
    }
    toColumns(outRows, outColumns);
    std::fill_n(sums, padded * kBlock, 0.f);
    float *const p = weights, *const s = slopes, *const out = sums;
    const Word* const byQuery = down(queryColumns, padded, kBlock, blockRooms[0]);
    const Word* const byOut = down(outColumns, padded, kBlock, blockRooms[1]);
    const Word* const ofQueries = down(queryRows, kBlock, padded, blockRooms[2]);
    const Word* const ofOuts = down(outRows, kBlock, padded, blockRooms[3]);
    for (Index from = earliest; from < seen; from += kChunk) {
      const Index rows = std::min(kChunk, seen - from);
      timesColumns(keysAlong, from, rows, byQuery,
                   [=](Index row, int v, Vec score) { store(cell(p, row, v), score - logSums[v]); });
      hideUnseen(from, rows);
      for (Index at = 0; at < rows * kBlock; at += kLanes) store(p + at, powerOfTwo(load(p + at)));
      if (a.dropout.rate > 0) {
        timesColumns(valuesAlong, from, rows, byOut, [=](Index row, int v, Vec sum) {
          Vec weight = load(cell(p, row, v)), used = weight * kept(from + row, v);
          store(cell(p, row, v), used);
          store(cell(s, row, v), used * sum - weight * expected[v]);
        });
      } else {
        timesColumns(valuesAlong, from, rows, byOut, [=](Index row, int v, Vec sum) {
          store(cell(s, row, v), load(cell(p, row, v)) * (sum - expected[v]));
        });
      }
      timesChunk(keysDown, from, rows, s, [=](Index row, int v, Vec sum) { addTo(cell(out, row, v), sum); });
      addTimesRows(s, rows, ofQueries, keysGradient + from * padded);
      addTimesRows(p, rows, ofOuts, valuesGradient + from * padded);
    }
    for (Index q = 0; q < count; q++) turn(sums + q, kBlock, position + q, -1, scale, gradients.query + queryAt(q));
  }

  void storeGradients(const AttentionGradients& gradients) const {
    for (Index t = 0; t < a.keys; t++) {
      turn(keysGradient + t * padded, 1, t, -1, float(M_LN2), gradients.key + keyAt(t));
      std::copy_n(valuesGradient + t * padded, a.width, gradients.value + keyAt(t));
    }
  }

 private:
  Index keyAt(Index t) const { return ((sequence * a.keys + t) * a.keyHeads + keyHead) * a.width; }
  Index queryAt(Index q) const { return ((sequence * a.queries + first + q) * a.heads + head) * a.width; }
  Index logSumAt(Index q) const { return (sequence * a.heads + head) * a.queries + first + q; }

  Vec kept(Index key, int v) const {
    return a.dropout.factors(((sequence * a.heads + head) * a.keys + key) * a.queries + first + v * kLanes);
  }

  Index positionOf(Index t) const { return a.positions ? a.positions[sequence * a.keys + t] : t; }
  // The earliest key that token t sees. It never falls from one token to the next.
  Index firstKeyOf(Index t) const { return t - std::min(positionOf(t), a.window - 1); }

  void turn(const float* from, Index step, Index t, float direction, float factor, float* to) const {
    a.turn(from, step, positionOf(t), direction, factor, to);
  }

  void toColumns(const float* rows, float* columns) const {
    for (Index i = 0; i < a.width; i++) {
      for (Index q = 0; q < kBlock; q++) columns[i * kBlock + q] = rows[q * padded + i];
    }
  }

  void hideUnseen(Index from, Index rows) const {
    Vec positions;
    for (Index lane = 0; lane < kLanes; lane++) positions[lane] = lane;
    for (Index row = std::max<Index>(0, position + 1 - from); row < rows; row++) {
      for (int v = 0; v < 2; v++) {
        float* at = cell(weights, row, v);
        store(at, positions < float(from + row - position - v * kLanes) ? splat(-INFINITY) : load(at));
      }
    }
    const Index partlySeen = std::min(rows, firstKeyOf(position + count - 1) - from);
    if (partlySeen <= 0) return;
    Vec firstRows[2] = {};
    for (Index q = 0; q < count; q++) firstRows[q / kLanes][q % kLanes] = firstKeyOf(position + q) - from;
    for (Index row = 0; row < partlySeen; row++) {
      for (int v = 0; v < 2; v++) {
        float* at = cell(weights, row, v);
        store(at, firstRows[v] > float(row) ? splat(-INFINITY) : load(at));
      }
    }
  }

  // A chunk of keys or values [rows, P] times a block [P, kBlock].
  template <class Finish>
  void timesColumns(const Word* table, Index from, Index rows, const Word* columns, Finish finish) const {
    multiplyInto<kRows, 2>(rows, padded, table + from * padded / kDepth, padded / kDepth, 1, columns, kBlock, finish);
  }

  // The transpose of a chunk of keys or values [rows, P] times a chunk [rows, kBlock].
  template <class Finish>
  void timesChunk(const Word* table, Index from, Index rows, const float* chunk, Finish finish) const {
    const Word* right = down(chunk, rows, kBlock, chunkRoom);
    multiplyInto<kRows, 2>(padded, rows, table + from * padded / kDepth, 1, padded, right, kBlock, finish);
  }

  // total [rows, P] += chunk [rows, kBlock] times block [kBlock, P].
  void addTimesRows(const float* chunk, Index rows, const Word* block, float* total) const {
    constexpr Index kRowStep = kBlock / kDepth;
    const Word* left = along(chunk, rows, kBlock, chunkRoom);
    const Index step = padded;
    Index column = 0;
    auto add = [&](Index row, int v, auto sum) { addTo(total + row * step + column + v * kLanes, sum); };
    for (; column + kBlock <= step; column += kBlock) {
      multiplyInto<kRows, 2>(rows, kBlock, left, kRowStep, 1, block + column, step, add);
    }
    for (; (kIsPaired || kLanes > kShortLanes) && column + kLanes <= step; column += kLanes) {
      multiplyInto<8, 1>(rows, kBlock, left, kRowStep, 1, block + column, step, add);
    }
    if constexpr (!kIsPaired) {
      if (column < step) multiplyInto<8, 1, ShortVec>(rows, kBlock, left, kRowStep, 1, block + column, step, add);
    }
  }

  const Attention a;
  const Index sequence, keyHead, padded, keysSize;
  const float scale;
  float *keys, *values, *keysGradient, *valuesGradient;  // [T, P]
  float *queryRows, *outRows;                            // [kBlock, P]; "out" is the output's gradient
  float *queryColumns, *outColumns, *sums;               // [P, kBlock]
  float *weights, *slopes;                               // [kChunk, kBlock]: the softmax, and the scores' gradient
  const Word *keysAlong, *keysDown, *valuesAlong, *valuesDown;
  Word *blockRooms[4], *chunkRoom;
  // The block: its head, its first query and that one's place among the keys, its size, and the keys that it can see.
  Index head = 0, first = 0, position = 0, count = 0, earliest = 0, seen = 0;
};

template <class Body>
void eachKeyHead(const Attention& a, Body body) {
  double work = 2.0 * a.queries * a.keys * a.width * a.heads / a.keyHeads;
  const bool inPairs = a.isBf16 && a.width >= kLeastBf16Width;
  inTasks(a.sequences * a.keyHeads, work, [&](Index index, auto next) {
    const FlushDenormals flush(inPairs);
    for (; index >= 0; index = next()) {
      if (inPairs) body(KeyHead<Pair>(a, index));
      else body(KeyHead<float>(a, index));
    }
  });
}

}  // namespace

void attentionForward(const Attention& attention) {
  eachKeyHead(attention, [](auto&& head) { head.eachBlock([&] { head.forward(); }); });
}

void attentionBackward(const Attention& attention, const AttentionGradients& gradients) {
  eachKeyHead(attention, [&](auto&& head) {
    head.eachBlock([&] { head.backward(gradients); });
    head.storeGradients(gradients);
  });
}

}  // namespace millrace
