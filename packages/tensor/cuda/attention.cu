// Attention in float32. The rows that a block does not own pass through shared memory 32 at a time.
#include "attention.cuh"

struct Gradients {
  const float* output;
  float* expected;  // [B, H, Q]: each output times its gradient
  float *query, *key, *value;
};

constexpr int kPassingRows = 32, kKeysAtOnce = 8;
constexpr float kLn2 = 0.69314718f;

// `Lanes` neighbouring threads share a row, with `Part` values each. Heads are padded with zeros to that width.
template <int Part, int Lanes>
struct Heads {
  static constexpr int kWidth = Part * Lanes, kStride = kWidth + 4, kBlock = kOwnRows * Lanes;
  using Line = float[kStride];

  __device__ static Line* lines() {
    __shared__ alignas(16) Line all[kOwnRows];
    return all;
  }
  __device__ static int ownRow() { return threadIdx.x / Lanes; }
  __device__ static int firstRowOfWarp() { return warpIndex() * (kLanes / Lanes); }
  __device__ static int lastRowOfWarp() { return firstRowOfWarp() + kLanes / Lanes - 1; }

  // Calls body(row, even column), with neighbouring threads on neighbouring pairs.
  template <int Count, class Body>
  __device__ static void eachPair(Body body) {
#pragma unroll 4
    for (int i = threadIdx.x; i < Count * kWidth / 2; i += kBlock) body(i / (kWidth / 2), i % (kWidth / 2) * 2);
  }

  template <int Count>
  __device__ static void stage(Line* to, const float* from, const Rows& rows, int h, float scale = 1) {
    eachPair<Count>([&](int row, int column) {
      const float2 pair = readPair(from, rows, h, row, column);
      *reinterpret_cast<float2*>(&to[row][column]) = {pair.x * scale, pair.y * scale};
    });
  }

  // A thread's part of its row.
  struct Fragment {
    float4 fours[Part / 4] = {};

    __device__ static float4& in(Line& line, int i) {
      return reinterpret_cast<float4*>(line)[i * Lanes + threadIdx.x % Lanes];
    }

    // Through shared memory, so that a warp reads whole sectors.
    __device__ void load(const float* from, const Rows& rows, int h, float scale = 1) {
      __syncthreads();
      stage<kOwnRows>(lines(), from, rows, h, scale);
      __syncthreads();
#pragma unroll
      for (int i = 0; i < Part / 4; i++) fours[i] = in(lines()[ownRow()], i);
    }

    __device__ void store(float* to, const Rows& rows, int h, float scale) {
      multiply(scale);
      __syncthreads();
#pragma unroll
      for (int i = 0; i < Part / 4; i++) in(lines()[ownRow()], i) = fours[i];
      __syncthreads();
      eachPair<kOwnRows>([&](int row, int column) {
        writePair(to, rows, h, row, column, *reinterpret_cast<float2*>(&lines()[row][column]));
      });
    }

    __device__ float dot(Line& line) const {
      float sum = 0;
#pragma unroll
      for (int i = 0; i < Part / 4; i++) {
        const float4 own = fours[i], other = in(line, i);
        sum = fmaf(own.w, other.w, fmaf(own.z, other.z, fmaf(own.y, other.y, fmaf(own.x, other.x, sum))));
      }
#pragma unroll
      for (int distance = 1; distance < Lanes; distance *= 2) sum += __shfl_xor_sync(kAllLanes, sum, distance);
      return sum;
    }

    __device__ void add(Line& line, float factor) {
#pragma unroll
      for (int i = 0; i < Part / 4; i++) {
        const float4 own = fours[i], other = in(line, i);
        fours[i] = {own.x + factor * other.x, own.y + factor * other.y, own.z + factor * other.z, own.w + factor * other.w};
      }
    }

    __device__ void multiply(float factor) {
#pragma unroll
      for (float4& own : fours) own = {own.x * factor, own.y * factor, own.z * factor, own.w * factor};
    }
  };

  // The queries that a block owns. The latest see the most keys, so their blocks start first.
  struct Queries {
    const Attention& a;
    int sequence, head, first, own, position, seenKeys;

    __device__ explicit Queries(const Attention& a) : a(a), sequence(blockIdx.x / a.H % a.B), head(blockIdx.x % a.H) {
      first = (ceilDivide(a.Q, kOwnRows) - 1 - blockIdx.x / (a.B * a.H)) * kOwnRows;
      own = first + ownRow();
      position = a.T - a.Q + own;
      seenKeys = position + 1 - a.firstKeyOf(sequence, position);
    }

    __device__ Rows rows(const float* turns = nullptr) const { return queryRows(a, sequence, head, first, turns); }
    __device__ bool sees(int key) const { return isWithin(position - key, seenKeys); }
    __device__ int sumAt() const { return (sequence * a.H + head) * a.Q + own; }
    __device__ bool writesSum() const { return own < a.Q && threadIdx.x % Lanes == 0; }
    __device__ float kept(int key) const { return a.dropout.factor(((sequence * a.H + head) * unsigned(a.T) + key) * a.Q + own); }

    // Calls body(first key, keys, values) for each 8 keys of which this warp sees any.
    template <class Body>
    __device__ void eachKeys(const float* turns, Body body) const {
      const int keyHead = head / (a.H / a.K), start = a.T - a.Q + first;
      Line *keys = lines(), *values = lines() + kPassingRows;
      const int earliestOfBlock = a.firstKeyOf(sequence, start) / kPassingRows * kPassingRows;
      const int earliestOfWarp = a.firstKeyOf(sequence, start + firstRowOfWarp()) / kKeysAtOnce * kKeysAtOnce;
      for (int firstKey = earliestOfBlock; firstKey < min(a.T, start + kOwnRows); firstKey += kPassingRows) {
        __syncthreads();
        stage<kPassingRows>(keys, a.key, keyRows(a, sequence, keyHead, firstKey, turns), a.h);
        stage<kPassingRows>(values, a.value, keyRows(a, sequence, keyHead, firstKey, nullptr), a.h);
        __syncthreads();
        const int seen = min(kPassingRows, min(a.T, start + lastRowOfWarp() + 1) - firstKey);
#pragma unroll 1
        for (int i = max(0, earliestOfWarp - firstKey); i < seen; i += kKeysAtOnce) body(firstKey + i, keys + i, values + i);
      }
    }
  };

  __device__ static void forward(const Attention& a, const float* turns) {
    const Queries queries(a);
    Fragment query, output;
    query.load(a.query, queries.rows(turns), a.h, kLog2E * rsqrtf(a.h));
    float largest = -FLT_MAX, total = 0;
    queries.eachKeys(turns, [&](int firstKey, Line* keys, Line* values) {
      float scores[kKeysAtOnce];
      const float before = largest;
#pragma unroll
      for (int i = 0; i < kKeysAtOnce; i++) {
        const float score = query.dot(keys[i]);
        scores[i] = queries.sees(firstKey + i) ? score : -INFINITY;
        largest = fmaxf(largest, scores[i]);
      }
      const float correction = exp2f(before - largest);
      total *= correction;
      output.multiply(correction);
#pragma unroll
      for (int i = 0; i < kKeysAtOnce; i++) {
        const float weight = exp2f(scores[i] - largest);
        total += weight;
        output.add(values[i], weight * queries.kept(firstKey + i));
      }
    });
    if (queries.writesSum()) a.logSums[queries.sumAt()] = largest + log2f(total);
    output.store(a.output, queries.rows(), a.h, 1 / total);
  }

  // Also writes `expected`, for the keys' gradients.
  __device__ static void queryGradient(const Attention& a, const float* turns, const Gradients& g) {
    const Queries queries(a);
    Fragment query, outputGradient, gradient;
    outputGradient.load(g.output, queries.rows(), a.h);
    __syncthreads();
    stage<kOwnRows>(lines(), a.output, queries.rows(), a.h);
    __syncthreads();
    const float expected = outputGradient.dot(lines()[ownRow()]);
    if (queries.writesSum()) g.expected[queries.sumAt()] = expected;
    const float logSum = queries.own < a.Q ? a.logSums[queries.sumAt()] : 0;
    query.load(a.query, queries.rows(turns), a.h, kLog2E * rsqrtf(a.h));
    queries.eachKeys(turns, [&](int firstKey, Line* keys, Line* values) {
#pragma unroll 2
      for (int i = 0; i < kKeysAtOnce; i++) {
        const float weight = exp2f(query.dot(keys[i]) - logSum);
        const float slope = weight * (outputGradient.dot(values[i]) * queries.kept(firstKey + i) - expected);
        gradient.add(keys[i], queries.sees(firstKey + i) ? slope : 0);
      }
    });
    gradient.store(g.query, queries.rows(turns), a.h, rsqrtf(a.h));
  }

  __device__ static void keyGradients(const Attention& a, const float* turns, const Gradients& g) {
    __shared__ float2 sums[kPassingRows];  // logSum and expected
    const int sequence = blockIdx.x / a.K % a.B, keyHead = blockIdx.x % a.K, group = a.H / a.K;
    const int firstKey = blockIdx.x / (a.B * a.K) * kOwnRows, ownKey = firstKey + ownRow(), cached = a.T - a.Q;
    const Rows rotated = keyRows(a, sequence, keyHead, firstKey, turns), plain = keyRows(a, sequence, keyHead, firstKey, nullptr);
    const int* readers = a.countReaders(sequence, firstKey);
    // One past the last query that sees any key up to this row's.
    auto endOf = [&](int row) { return min(a.Q, firstKey + row + readers[row] - cached); };
    Fragment key, value, keyGradient, valueGradient;
    key.load(a.key, rotated, a.h);
    value.load(a.value, plain, a.h);
    Line *queries = lines(), *outputGradients = lines() + kPassingRows;
    for (int head = keyHead * group; head < (keyHead + 1) * group; head++) {
      const unsigned dropoutRow = ((sequence * a.H + head) * unsigned(a.T) + ownKey) * a.Q;
      for (int first = max(0, firstKey - cached); first < endOf(kOwnRows - 1); first += kPassingRows) {
        const int count = min(kPassingRows, a.Q - first), at = (sequence * a.H + head) * a.Q + first + threadIdx.x;
        __syncthreads();
        stage<kPassingRows>(queries, a.query, queryRows(a, sequence, head, first, turns), a.h, kLog2E * rsqrtf(a.h));
        stage<kPassingRows>(outputGradients, g.output, queryRows(a, sequence, head, first, nullptr), a.h);
        if (threadIdx.x < count) sums[threadIdx.x] = {a.logSums[at], g.expected[at]};
        __syncthreads();
        const int seen = min(count, endOf(lastRowOfWarp()) - first), ownReaders = readers[ownRow()];
        // The largest parts leave no registers for a second query.
#pragma unroll(Part < 32 ? 2 : 1)
        for (int i = max(0, firstKey + firstRowOfWarp() - cached - first); i < seen; i++) {
          const float2 sum = sums[i];
          const float unmasked = exp2f(key.dot(queries[i]) - sum.x), kept = a.dropout.factor(dropoutRow + first + i);
          const float weight = isWithin(cached + first + i - ownKey, ownReaders) ? unmasked : 0;
          valueGradient.add(outputGradients[i], weight * kept);
          keyGradient.add(queries[i], weight * (value.dot(outputGradients[i]) * kept - sum.y));
        }
      }
    }
    keyGradient.store(g.key, rotated, a.h, kLn2);
    valueGradient.store(g.value, plain, a.h, 1);
  }
};

// Asking for one block at a time lets the assembler take the registers that it needs, and spill none.
#define KERNEL_FOR(width, lanes, name) extern "C" __global__ void __launch_bounds__(kOwnRows* lanes, 1) name##width

#define KERNELS_FOR(width, lanes)                                                                                       \
  KERNEL_FOR(width, lanes, attention)(Operands a, const int* positions, const float* turns) {                           \
    Heads<width / lanes, lanes>::forward({a, positions}, turns);                                                        \
  }                                                                                                                     \
  KERNEL_FOR(width, lanes, attentionQueryGradient)(Operands a, const int* positions, const float* turns, Gradients g) { \
    Heads<width / lanes, lanes>::queryGradient({a, positions}, turns, g);                                               \
  }                                                                                                                     \
  KERNEL_FOR(width, lanes, attentionKeyGradients)(Operands a, const int* positions, const float* turns, Gradients g) {  \
    Heads<width / lanes, lanes>::keyGradients({a, positions}, turns, g);                                                \
  }

KERNELS_FOR(8, 1)
KERNELS_FOR(16, 1)
KERNELS_FOR(32, 2)
KERNELS_FOR(48, 2)
KERNELS_FOR(64, 2)
KERNELS_FOR(128, 4)
