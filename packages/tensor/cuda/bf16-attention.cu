// Attention on tensor cores. A first kernel rotates the operands and rounds them to bf16, once, so that the others only
// copy them: the next rows arrive while the present ones are multiplied. A warp owns 16 rows. The softmax is float32,
// and its weights and slopes are rounded as they enter a product.
#include "attention.cuh"
#include "mma.cuh"

// Each head is padded with zeros, to `width` columns and a multiple of 64 rows. It is stored as matrices of 8 x 8,
// [rows / 8, width / 8, 32 pairs], which are read from shared memory with no bank conflict, and from global memory
// straight into a fragment.
struct Rounded {
  unsigned *query, *key, *value;  // [B, H] heads, and twice [B, K]
  unsigned* outputGradient;       // like the query. This and the next are null in the forward pass.
  float2* sums;                   // for each row of the query: its logSum, and its output times the output's gradient
  int width, queryRows, keyRows;  // with their padding
};

constexpr int kBlock = kOwnRows / 16 * kLanes;

// Over the four lanes that share a row.
__device__ float sumOverRow(float value) {
  value += __shfl_xor_sync(kAllLanes, value, 1);
  return value + __shfl_xor_sync(kAllLanes, value, 2);
}

__device__ float largestOverRow(float value) {
  value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, 1));
  return fmaxf(value, __shfl_xor_sync(kAllLanes, value, 2));
}

__device__ float powerOfTwo(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

// A block takes 64 rows of a head: first those of the queries, and then those of the keys and values.
KERNEL roundHeads(Operands operands, const int* positions, const float* turns, Rounded r, const float* outputGradient) {
  const Attention a{operands, positions};
  const int allQueries = a.B * a.H * r.queryRows, start = blockIdx.x * kOwnRows + 8 * warpIndex(), row = laneIndex() / 4;
  // Calls body(column, place in the rounded operand) for this lane's pairs in the 8 rows from `first` on.
  auto eachPair = [&](int first, auto body) {
#pragma unroll 2
    for (int i = 0; i < r.width / 8; i++) body(8 * i + laneIndex() % 4 * 2, first * (r.width / 2) + i * kLanes + laneIndex());
  };
  if (start >= allQueries) {
    const int head = (start - allQueries) / r.keyRows, first = (start - allQueries) % r.keyRows;
    const Rows rotated = keyRows(a, head / a.K, head % a.K, first, turns), plain = keyRows(a, head / a.K, head % a.K, first, nullptr);
    eachPair(start - allQueries, [&](int column, int at) {
      const float2 key = readPair(a.key, rotated, a.h, row, column), value = readPair(a.value, plain, a.h, row, column);
      r.key[at] = packed(key.x, key.y);
      r.value[at] = packed(value.x, value.y);
    });
    return;
  }
  const int head = start / r.queryRows, first = start % r.queryRows;
  const Rows rotated = queryRows(a, head / a.H, head % a.H, first, turns), plain = queryRows(a, head / a.H, head % a.H, first, nullptr);
  eachPair(start, [&](int column, int at) {
    const float2 query = readPair(a.query, rotated, a.h, row, column);
    r.query[at] = packed(query.x, query.y);
  });
  if (!outputGradient) return;
  float expected = 0;
  eachPair(start, [&](int column, int at) {
    const float2 gradient = readPair(outputGradient, plain, a.h, row, column), output = readPair(a.output, plain, a.h, row, column);
    // The rounded gradient is the one that meets the values, and a row's slopes must add up to zero.
    const unsigned pair = r.outputGradient[at] = packed(gradient.x, gradient.y);
    expected += __uint_as_float(pair << 16) * output.x + __uint_as_float(pair & 0xffff0000) * output.y;
  });
  expected = sumOverRow(expected);
  if (laneIndex() % 4 == 0) r.sums[start + row] = {row < plain.count ? a.logSums[head * a.Q + first + row] : 0, expected};
}

// Calls body(square, value in it).
template <int Count, class Body>
__device__ void eachValue(Square (&)[Count], Body body) {
#pragma unroll
  for (int i = 0; i < 8 * Count; i++) body(i / 8, i % 8);
}

template <int Width>
struct Heads {
  static constexpr int kSquares = Width / 16, kRowWords = Width / 2, kPassingRows = Width > 64 ? 32 : 64;

  // Rows of two operands in shared memory: keys and values, or queries and their outputs' gradients.
  struct Passing {
    alignas(16) unsigned scored[kPassingRows * kRowWords], paired[kPassingRows * kRowWords];
    float2 sums[kPassingRows];

    __device__ void start(const unsigned* allScored, const unsigned* allPaired, int firstRow) {
#pragma unroll
      for (int first = 0; first < kPassingRows * kRowWords; first += 4 * kBlock) {
        const int at = first + 4 * threadIdx.x;
        startCopy(scored + at, allScored + firstRow * kRowWords + at);
        startCopy(paired + at, allPaired + firstRow * kRowWords + at);
      }
    }
  };

  __device__ static Passing& room(int turn) {
    __shared__ Passing both[2];
    return both[turn & 1];
  }

  // Calls start(turn, room) a turn ahead of body(turn, rows).
  template <class Start, class Body>
  __device__ static void pipeline(int turns, Start start, Body body) {
    start(0, room(0));
#pragma unroll 1
    for (int turn = 0; turn < turns; turn++) {
      awaitCopies();
      __syncthreads();
      if (turn + 1 < turns) start(turn + 1, room(turn + 1));
      body(turn, room(turn));
    }
  }

  // Where a matrix of 8 x 8 starts, in words.
  __device__ static int matrixAt(int down, int across) { return down * 8 * kRowWords + across * kLanes; }

  // A warp's own rows of an operand.
  struct Own {
    Fragment fragments[kSquares];

    __device__ Own(const unsigned* all, int firstRow) {
      const unsigned* own = all + firstRow * kRowWords + laneIndex();
#pragma unroll
      for (int i = 0; i < 4 * kSquares; i++) fragments[i / 4].pairs[i % 4] = __ldg(own + matrixAt(i % 2, i / 2));
    }

    // Adds the dot products with 16 passing rows for each square.
    template <int Count>
    __device__ void dot(const unsigned* rows, Square (&dots)[Count]) const {
      rows += matrixAt(laneIndex() / 16, laneIndex() / 8 % 2) + laneIndex() % 8 * 4;
#pragma unroll
      for (int i = 0; i < kSquares; i++) {
#pragma unroll
        for (int j = 0; j < Count; j++) dots[j].addProduct(fragments[i], Fragment::load<true>(rows + matrixAt(2 * j, 2 * i)));
      }
    }
  };

  // A warp's own rows of a result.
  struct Result {
    Square squares[kSquares];

    // Adds 16 passing rows for each square of weights.
    template <int Count>
    __device__ void add(const unsigned* rows, const Square (&weights)[Count]) {
      rows += matrixAt(laneIndex() / 8 % 2, laneIndex() / 16) + laneIndex() % 8 * 4;
#pragma unroll
      for (int j = 0; j < Count; j++) {
        const Fragment rounded = weights[j].rounded();
#pragma unroll
        for (int i = 0; i < kSquares; i++) squares[i].addProduct(rounded, Fragment::load<false>(rows + matrixAt(2 * j, 2 * i)));
      }
    }

    // By a factor for each of the lane's two rows.
    __device__ void multiply(const float (&factors)[2]) {
      eachValue(squares, [&](int i, int at) { squares[i].values[at] *= factors[Square::half(at)]; });
    }

    __device__ void store(float* to, const Rows& rows, int h, float scale = 1) {
      eachValue(squares, [&](int i, int at) {
        if (at % 2) return;
        const float2 pair{squares[i].values[at] * scale, squares[i].values[at + 1] * scale};
        writePair(to, rows, h, Square::row(at), 16 * i + Square::column(at), pair);
      });
    }
  };

  // The queries that a warp owns. The latest see the most keys, so their blocks start first.
  struct Queries {
    static constexpr int kKeySquares = 2, kKeysAtOnce = 16 * kKeySquares;
    using Scores = Square[kKeySquares];
    const Attention& a;
    const Rounded& r;
    int head, firstOfBlock, first;  // `head` counts through all sequences

    __device__ Queries(const Attention& a, const Rounded& r) : a(a), r(r), head(blockIdx.x % (a.B * a.H)) {
      firstOfBlock = r.queryRows - (1 + blockIdx.x / (a.B * a.H)) * kOwnRows;
      first = firstOfBlock + 16 * warpIndex();
    }

    __device__ int roundedRow() const { return head * r.queryRows + first; }
    __device__ Rows rows(const float* turns = nullptr) const { return queryRows(a, head / a.H, head % a.H, first, turns); }

    __device__ void drop(int firstKey, Scores& values) const {
      if (a.dropout.rate == 0) return;
      eachValue(values, [&](int j, int at) {
        const unsigned key = firstKey + 16 * j + Square::column(at);
        values[j].values[at] *= a.dropout.factor((head * unsigned(a.T) + key) * a.Q + first + Square::row(at));
      });
    }

    // Calls body(first key, scores, keys, values) for each 32 keys of which this warp sees any. The scores are not yet
    // scaled, and those of keys that a query does not see are minus infinity.
    template <class Body>
    __device__ void eachKeys(Body body) const {
      const Own query(r.query, roundedRow());
      const int sequence = head / a.H, position = a.T - a.Q + first;
      const int skipped = a.firstKeyOf(sequence, a.T - a.Q + firstOfBlock) / kPassingRows;
      const int firstRow = head / (a.H / a.K) * r.keyRows + skipped * kPassingRows;
      const int earliest = a.firstKeyOf(sequence, position) / kKeysAtOnce * kKeysAtOnce;
      const int seenByAll = a.firstKeyOf(sequence, position + 15);
      pipeline(
          ceilDivide(min(a.T, a.T - a.Q + firstOfBlock + kOwnRows), kPassingRows) - skipped,
          [&](int turn, Passing& room) { room.start(r.key, r.value, firstRow + turn * kPassingRows); },
          [&](int turn, const Passing& passing) {
            const int firstPassing = (skipped + turn) * kPassingRows, seen = min(kPassingRows, position + 16 - firstPassing);
#pragma unroll 1
            for (int row = max(0, earliest - firstPassing); row < seen; row += kKeysAtOnce) {
              const int firstKey = firstPassing + row;
              Scores scores;
              query.dot(passing.scored + row * kRowWords, scores);
              if (firstKey + kKeysAtOnce - 1 > position) {
                eachValue(scores, [&](int j, int at) {
                  if (firstKey + 16 * j + Square::column(at) > position + Square::row(at)) scores[j].values[at] = -INFINITY;
                });
              }
              if (firstKey < seenByAll) {
                const int own[2] = {a.firstKeyOf(sequence, position + Square::row(0)), a.firstKeyOf(sequence, position + Square::row(2))};
                eachValue(scores, [&](int j, int at) {
                  if (firstKey + 16 * j + Square::column(at) < own[Square::half(at)]) scores[j].values[at] = -INFINITY;
                });
              }
              body(firstKey, scores, passing.scored + row * kRowWords, passing.paired + row * kRowWords);
            }
          });
    }
  };
  using Scores = typename Queries::Scores;

  __device__ static void forward(const Attention& a, const Rounded& r) {
    const Queries queries(a, r);
    const float scale = kLog2E * rsqrtf(a.h);
    Result output;
    float largest[2] = {-FLT_MAX, -FLT_MAX}, totals[2] = {};
    queries.eachKeys([&](int firstKey, Scores& scores, const unsigned*, const unsigned* values) {
      float own[2] = {-INFINITY, -INFINITY}, corrections[2];
      eachValue(scores, [&](int j, int at) { own[Square::half(at)] = fmaxf(own[Square::half(at)], scores[j].values[at]); });
#pragma unroll
      for (int half = 0; half < 2; half++) {
        const float before = largest[half];
        largest[half] = fmaxf(before, scale * largestOverRow(own[half]));
        totals[half] *= corrections[half] = powerOfTwo(before - largest[half]);
      }
      output.multiply(corrections);
      eachValue(scores, [&](int j, int at) {
        float& value = scores[j].values[at];
        totals[Square::half(at)] += value = powerOfTwo(fmaf(value, scale, -largest[Square::half(at)]));
      });
      queries.drop(firstKey, scores);
      output.add(values, scores);
    });
#pragma unroll
    for (int half = 0; half < 2; half++) {
      const int query = queries.first + Square::row(2 * half);
      totals[half] = sumOverRow(totals[half]);
      if (query < a.Q && laneIndex() % 4 == 0) a.logSums[queries.head * a.Q + query] = largest[half] + log2f(totals[half]);
    }
    output.multiply({1 / totals[0], 1 / totals[1]});
    output.store(a.output, queries.rows(), a.h);
  }

  __device__ static void queryGradient(const Attention& a, const float* turns, const Rounded& r, float* to) {
    const Queries queries(a, r);
    const float scale = kLog2E * rsqrtf(a.h);
    const Own outputGradient(r.outputGradient, queries.roundedRow());
    const float2 sums[2] = {r.sums[queries.roundedRow() + Square::row(0)], r.sums[queries.roundedRow() + Square::row(2)]};
    Result gradient;
    queries.eachKeys([&](int firstKey, Scores& scores, const unsigned* keys, const unsigned* values) {
      Scores slopes;
      outputGradient.dot(values, slopes);
      queries.drop(firstKey, slopes);
      eachValue(slopes, [&](int j, int at) {
        const float2 sum = sums[Square::half(at)];
        slopes[j].values[at] = powerOfTwo(fmaf(scores[j].values[at], scale, -sum.x)) * (slopes[j].values[at] - sum.y);
      });
      gradient.add(keys, slopes);
    });
    gradient.store(to, queries.rows(turns), a.h, rsqrtf(a.h));
  }

  template <bool OfKeys, bool OfValues>
  __device__ static void passQueries(const Attention& a, const float* turns, const Rounded& r, float* forKeys, float* forValues) {
    constexpr int kQuerySquares = 2, kAtOnce = 16 * kQuerySquares;
    const int keyHead = blockIdx.x % (a.B * a.K), firstOfBlock = blockIdx.x / (a.B * a.K) * kOwnRows;
    const int firstKey = firstOfBlock + 16 * warpIndex(), cached = a.T - a.Q, group = a.H / a.K;
    const int* readers = a.countReaders(keyHead / a.K, firstOfBlock);
    const int skipped = max(0, firstOfBlock - cached) / kPassingRows;
    // Worked out at each use, which frees its registers.
    auto turnsOfHead = [&] {
      const int end = min(a.Q, firstOfBlock + kOwnRows - 1 + readers[kOwnRows - 1] - cached);
      return max(1, ceilDivide(end, kPassingRows) - skipped);
    };
    const float scale = kLog2E * rsqrtf(a.h);
    const Own key(r.key, keyHead * r.keyRows + firstKey), value(r.value, keyHead * r.keyRows + firstKey);
    Result keyGradient, valueGradient;
    // The query head of a turn, and its first query.
    auto placeOf = [&](int turn) { return int2{keyHead * group + turn / turnsOfHead(), (skipped + turn % turnsOfHead()) * kPassingRows}; };
    auto start = [&](int turn, Passing& room) {
      const auto [head, first] = placeOf(turn);
      room.start(r.query, r.outputGradient, head * r.queryRows + first);
      if (const int at = 2 * threadIdx.x; at < kPassingRows) startCopy(room.sums + at, r.sums + head * r.queryRows + first + at);
    };
    pipeline(group * turnsOfHead(), start, [&](int turn, const Passing& passing) {
      const int2 place = placeOf(turn);
#pragma unroll 1
      for (int row = max(0, firstKey - cached - place.y) / kAtOnce * kAtOnce; row < kPassingRows; row += kAtOnce) {
        const unsigned *queries = passing.scored + row * kRowWords, *outputGradients = passing.paired + row * kRowWords;
        Square weights[kQuerySquares], slopes[kQuerySquares];
        key.dot(queries, weights);
        if (OfKeys) value.dot(outputGradients, slopes);
        auto weigh = [&](auto keptOf) {
          eachValue(weights, [&](int j, int at) {
            const int column = row + 16 * j + Square::column(at), query = place.y + column, own = firstKey + Square::row(at);
            const float4 two = reinterpret_cast<const float4*>(passing.sums)[column / 2];
            const float logSum = at % 2 ? two.z : two.x, expected = at % 2 ? two.w : two.y;
            const bool isSeen = isWithin(cached + query - own, readers[16 * warpIndex() + Square::row(at)]);
            const float weight = powerOfTwo(isSeen ? fmaf(weights[j].values[at], scale, -logSum) : -INFINITY);
            const float kept = keptOf((place.x * unsigned(a.T) + own) * a.Q + query);
            weights[j].values[at] = weight * kept;
            slopes[j].values[at] = weight * (slopes[j].values[at] * kept - expected);
          });
        };
        if (a.dropout.rate == 0) weigh([](unsigned) { return 1.f; });
        else weigh([&](unsigned index) { return a.dropout.factor(index); });
        if (OfValues) valueGradient.add(outputGradients, weights);
        if (OfKeys) keyGradient.add(queries, slopes);
      }
    });
    if (OfKeys) keyGradient.store(forKeys, keyRows(a, keyHead / a.K, keyHead % a.K, firstKey, turns), a.h, rsqrtf(a.h));
    if (OfValues) valueGradient.store(forValues, keyRows(a, keyHead / a.K, keyHead % a.K, firstKey, nullptr), a.h);
  }

  // The widest heads have registers for one gradient at a time.
  __device__ static void keyGradients(const Attention& a, const float* turns, const Rounded& r, float* forKeys, float* forValues) {
    passQueries<true, Width <= 64>(a, turns, r, forKeys, forValues);
    if constexpr (Width > 64) {
      __syncthreads();
      passQueries<false, true>(a, turns, r, forKeys, forValues);
    }
  }
};

// `blocks` on a multiprocessor at once leave the assembler the registers that it needs.
#define KERNEL_FOR(width, blocks, name) extern "C" __global__ void __launch_bounds__(kBlock, blocks) name##width##Bf16

#define KERNELS_FOR(width, blocks)                                                                        \
  KERNEL_FOR(width, blocks, attention)(Operands a, const int* positions, Rounded r) {                     \
    Heads<width>::forward({a, positions}, r);                                                             \
  }                                                                                                       \
  KERNEL_FOR(width, blocks, attentionQueryGradient)                                                       \
  (Operands a, const int* positions, const float* turns, Rounded r, float* forQueries) {                  \
    Heads<width>::queryGradient({a, positions}, turns, r, forQueries);                                    \
  }                                                                                                       \
  KERNEL_FOR(width, blocks, attentionKeyGradients)                                                        \
  (Operands a, const int* positions, const float* turns, Rounded r, float* forKeys, float* forValues) {   \
    Heads<width>::keyGradients({a, positions}, turns, r, forKeys, forValues);                             \
  }

KERNELS_FOR(16, 4)
KERNELS_FOR(32, 3)
KERNELS_FOR(48, 3)
KERNELS_FOR(64, 2)
KERNELS_FOR(128, 2)
