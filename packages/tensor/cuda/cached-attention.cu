// Attention over a key-value cache, for one sequence. The grids do not depend on how full the cache is, so a token's
// step can be replayed.
#include "attention.cuh"
#include "reduce.cuh"

// `a` has the Q new tokens' keys and values, which become the last rows of `keys` and `values` [T, K, h]. A thread takes
// a pair.
KERNEL append(Operands a, const float* turns, float2* keys, float2* values) {
  const int pairs = a.K * a.h / 2, i = threadIndex(), held = a.T - a.Q;
  if (i >= a.Q * pairs) return;
  const float2 key = reinterpret_cast<const float2*>(a.key)[i];
  keys[held * pairs + i] = turned(key, turns + (held + i / pairs) * a.h + 2 * i % a.h, 1);
  values[held * pairs + i] = reinterpret_cast<const float2*>(a.value)[i];
}

constexpr int kMostWidth = 128, kLanePairs = kMostWidth / 2 / kLanes, kKeysAtOnce = 4;

// For a single query. A block takes a head, whose values lie along the lanes. The warps share out the keys, and their
// softmaxes are joined at the end.
KERNEL attendWithOneQuery(Operands operands, const float* turns) {
  __shared__ float2 sumsByWarp[kWarps][kMostWidth / 2];
  __shared__ float largestByWarp[kWarps], totalByWarp[kWarps];
  const Attention a{operands, nullptr};
  const int head = blockIdx.x;
  const Rows cached = keyRows(a, 0, head / (a.H / a.K), 0, nullptr);
  auto columnOf = [](int pair) { return 2 * (pair * kLanes + laneIndex()); };
  float2 query[kLanePairs], sums[kLanePairs] = {};
#pragma unroll
  for (int j = 0; j < kLanePairs; j++) query[j] = readPair(a.query, queryRows(a, 0, head, 0, turns), a.h, 0, columnOf(j));
  float largest = -FLT_MAX, total = 0;
  for (int first = a.T - a.window + warpIndex() * kKeysAtOnce; first < a.T; first += kWarps * kKeysAtOnce) {
    float scores[kKeysAtOnce] = {};
    float2 values[kKeysAtOnce][kLanePairs];
#pragma unroll
    for (int i = 0; i < kKeysAtOnce; i++) {
#pragma unroll
      for (int j = 0; j < kLanePairs; j++) {
        const float2 key = readPair(a.key, cached, a.h, first + i, columnOf(j));
        scores[i] += query[j].x * key.x + query[j].y * key.y;
        values[i][j] = readPair(a.value, cached, a.h, first + i, columnOf(j));
      }
    }
#pragma unroll
    for (int i = 0; i < kKeysAtOnce; i++) {
      const float product = sumOver(kLanes, scores[i]), before = largest;
      const float score = first + i < a.T ? product * kLog2E * rsqrtf(a.h) : -INFINITY;
      largest = fmaxf(before, score);
      const float correction = exp2f(before - largest), weight = exp2f(score - largest);
      total = total * correction + weight;
#pragma unroll
      for (int j = 0; j < kLanePairs; j++) {
        sums[j] = {sums[j].x * correction + weight * values[i][j].x, sums[j].y * correction + weight * values[i][j].y};
      }
    }
  }
#pragma unroll
  for (int j = 0; j < kLanePairs; j++) sumsByWarp[warpIndex()][columnOf(j) / 2] = sums[j];
  if (laneIndex() == 0) largestByWarp[warpIndex()] = largest, totalByWarp[warpIndex()] = total;
  __syncthreads();
  if (2 * threadIdx.x >= a.h) return;
  for (int warp = 0; warp < kWarps; warp++) largest = fmaxf(largest, largestByWarp[warp]);
  float2 sum{};
  total = 0;
  for (int warp = 0; warp < kWarps; warp++) {
    const float share = exp2f(largestByWarp[warp] - largest);
    const float2 part = sumsByWarp[warp][threadIdx.x];
    total += share * totalByWarp[warp];
    sum = {sum.x + share * part.x, sum.y + share * part.y};
  }
  writePair(a.output, queryRows(a, 0, head, 0, nullptr), a.h, 0, 2 * threadIdx.x, {sum.x / total, sum.y / total});
}
