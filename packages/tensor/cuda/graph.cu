// The sparse products of a graph convolution, and the decoders of link prediction. A warp takes a node or a pair,
// with its lanes along the width, so every read of a node's state is whole sectors and nothing is scattered.
#include "reduce.cuh"

// sums[chunk, row] = the sum over the chunk's relations r of rowScales[r, row] times the sum over the row's entries
// `other` of entryScales[r, other] * dropout * source[r, other]. Either array of scales may be null.
struct Neighbours {
  const int *offsets, *columns;
  const float *source, *rowScales, *entryScales;
  int relations, rows, others, width, relationsInChunk;
  int patternStride, sourceStride;  // from relation to relation; 0 where all share one
  int dropRelation, dropRow, dropOther;  // the steps of dropout's index
  Dropout dropout;
};

KERNEL_AT(4) sumNeighbours(Neighbours n, float* sums) {
  const int job = blockIdx.x * kWarps + warpIndex(), row = job % n.rows, first = job / n.rows * n.relationsInChunk;
  if (first >= n.relations) return;
  for (int band = 0; band < n.width; band += 2 * kLanes) {
    const int low = band + laneIndex(), high = low + kLanes;
    float lowSum = 0, highSum = 0;
    for (int r = first; r < min(n.relations, first + n.relationsInChunk); r++) {
      const int bounds = n.offsets[r * n.patternStride + row + laneIndex() % 2];
      const int begin = __shfl_sync(kAllLanes, bounds, 0), end = __shfl_sync(kAllLanes, bounds, 1);
      if (begin == end) continue;
      const float rowScale = n.rowScales ? n.rowScales[r * n.rows + row] : 1;
      const float* source = n.source + r * n.sourceStride;
      for (int entry = begin; entry < end; entry += kLanes) {
        // Each lane fetches one entry, and the warp then goes through them together.
        int ownOther = 0;
        float ownScale = 0;
        if (entry + laneIndex() < end) {
          ownOther = n.columns[entry + laneIndex()];
          const unsigned dropped = unsigned(r) * n.dropRelation + unsigned(row) * n.dropRow + unsigned(ownOther) * n.dropOther;
          ownScale = rowScale * (n.entryScales ? n.entryScales[r * n.others + ownOther] : 1) * n.dropout.factor(dropped);
        }
#pragma unroll 4
        for (int i = 0; i < min(kLanes, end - entry); i++) {
          const float* state = source + __shfl_sync(kAllLanes, ownOther, i) * n.width;
          const float scale = __shfl_sync(kAllLanes, ownScale, i);
          if (low < n.width) lowSum += scale * __ldg(state + low);
          if (high < n.width) highSum += scale * __ldg(state + high);
        }
      }
    }
    if (low < n.width) sums[job * n.width + low] = lowSum;
    if (high < n.width) sums[job * n.width + high] = highSum;
  }
}

// A pair's score is (u * w) M (v * w), or with no matrix (u * w) . v. The diagonal w may be absent too.
struct Decoder {
  const float *rowStates, *columnStates, *diagonals;
  const float *matrices, *transposes;
  int pairs, width, matrixStride;  // 0 where all relations share a matrix
};

class Pair {
 public:
  // `ids` is [3, pairs]: relations, rows and columns.
  __device__ Pair(const Decoder& d, const int* ids, int index) : width_(d.width) {
    const int id = ids[min(laneIndex(), 2) * d.pairs + index], relation = __shfl_sync(kAllLanes, id, 0);
    u = d.rowStates + __shfl_sync(kAllLanes, id, 1) * d.width;
    v = d.columnStates + __shfl_sync(kAllLanes, id, 2) * d.width;
    diagonal_ = d.diagonals ? d.diagonals + relation * d.width : nullptr;
    matrixStart = relation * d.matrixStride;
  }

  __device__ float at(const float* state, int j) const { return j < width_ ? state[j] : 0; }
  __device__ float w(int j) const { return diagonal_ ? at(diagonal_, j) : 1; }

  // Value j of (state * w) times the matrix. All lanes call it together.
  __device__ float times(const float* state, const float* matrix, int j) const {
    float sum = 0;
    for (int band = 0; band < width_; band += kLanes) {
      const float own = at(state, band + laneIndex()) * w(band + laneIndex());
#pragma unroll 8
      for (int i = 0; i < min(kLanes, width_ - band); i++) {
        sum += __shfl_sync(kAllLanes, own, i) * at(matrix + (band + i) * width_, j);
      }
    }
    return sum;
  }

  const float *u, *v;
  int matrixStart;

 private:
  const float* diagonal_;
  int width_;
};

KERNEL scoreLinks(Decoder d, const int* ids, float* scores) {
  const int index = blockIdx.x * kWarps + warpIndex();
  if (index >= d.pairs) return;
  const Pair pair(d, ids, index);
  float sum = 0;
  for (int j = laneIndex(); j - laneIndex() < d.width; j += kLanes) {
    const float left = d.matrices ? pair.times(pair.u, d.matrices + pair.matrixStart, j) : pair.at(pair.u, j);
    sum += left * pair.w(j) * pair.at(pair.v, j);
  }
  sum = sumOver(kLanes, sum);
  if (laneIndex() == 0) scores[index] = sum;
}

// terms [5, pairs, width]: each pair's part in the gradients of u, v and w, and the two vectors whose outer product
// is its part in the matrix's.
KERNEL linkGradientTerms(Decoder d, const int* ids, const float* scoresGradient, float* terms) {
  const int index = blockIdx.x * kWarps + warpIndex(), size = d.pairs * d.width;
  if (index >= d.pairs) return;
  const Pair pair(d, ids, index);
  const float gradient = scoresGradient[index];
  for (int j = laneIndex(); j - laneIndex() < d.width; j += kLanes) {
    const float u = pair.at(pair.u, j), v = pair.at(pair.v, j), w = pair.w(j);
    const float forU = d.matrices ? pair.times(pair.v, d.transposes + pair.matrixStart, j) : v;
    const float forV = d.matrices ? pair.times(pair.u, d.matrices + pair.matrixStart, j) : u;
    if (j >= d.width) continue;
    float* own = terms + index * d.width + j;
    own[0] = gradient * forU * w;
    own[size] = gradient * forV * w;
    own[2 * size] = gradient * (d.matrices ? forU * u + forV * v : u * v);
    own[3 * size] = gradient * u * w;
    own[4 * size] = v * w;
  }
}

// output = own * each matrix + (1 - own) * its transpose.
KERNEL mixWithTransposes(int count, int width, const float* matrices, float own, float* output) {
  const int i = threadIndex(), row = i / width % width, column = i % width;
  if (i < count) output[i] = own * matrices[i] + (1 - own) * matrices[i + (column - row) * (width - 1)];
}
