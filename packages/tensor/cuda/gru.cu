// All layers of a GRU over whole sequences, in one launch each way. Sequences do not depend on each other, so a block
// takes its own through every layer, with one weight matrix at a time in shared memory.
// N rows, I input width, H hidden width, L layers. The 3H gates are r, z and n.
#include "common.cuh"

struct Layer {
  const float *inputWeight, *hiddenWeight, *inputBias, *hiddenBias;
};

struct Gru {
  float* kept;  // [L, N, 5H]: r, z, n, the hidden side of n, and the state before
  int rows, sequences, inputWidth, hidden, layers;
  int span;      // shared memory has three vectors of this length,
  int capacity;  // and then this many floats for a matrix
};

extern __shared__ float shared[];

// A weight matrix [3H, width]. One that fits stays on chip across rounds; a larger one passes through in bands.
// Its stride is odd, so neither threads along its rows nor threads along its columns meet a bank conflict.
class Matrix {
 public:
  __device__ Matrix(const Gru& gru, const float* weights, int width)
      : weights_(weights), band_(shared + 3 * gru.span), rows_(3 * gru.hidden), width_(width), stride_(width | 1),
        byWidth_(width), parts_(width <= kThreads / 4 ? 4 : width <= kThreads / 2 ? 2 : 1) {
    isResident_ = rows_ * stride_ <= gru.capacity;
    // A multiple of `parts_`, so that the order of a sum does not depend on a card's capacity.
    bandRows_ = isResident_ ? rows_ : gru.capacity / stride_ / 4 * 4;
    __syncthreads();
    if (isResident_) stage(0, rows_);
  }

  // result [3H] = bias + this times vector [width].
  __device__ void times(const float* vector, const float* bias, float* result) const {
    eachBand([&](int first, int count) {
      for (int row = threadIdx.x; row < count; row += kThreads) {
        const float* weights = band_ + row * stride_;
        const float start = __ldg(bias + first + row);
        float sum = 0;
#pragma unroll 16
        for (int column = 0; column < width_; column++) sum += weights[column] * vector[column];
        result[first + row] = start + sum;
      }
    });
  }

  // The transpose times vector [3H], in parts that `total` adds up.
  __device__ void transposedTimes(const float* vector, float* parts) const {
    eachBand([&](int first, int count) {
      for (int i = threadIdx.x; i < parts_ * width_; i += kThreads) {
        int part = i;
        const int column = byWidth_.takeRemainder(part);
        float sum = first == 0 ? 0 : parts[i];
#pragma unroll 16
        for (int row = part; row < count; row += parts_) sum += band_[row * stride_ + column] * vector[first + row];
        parts[i] = sum;
      }
    });
  }

  __device__ float total(const float* parts, int column) const {
    float sum = 0;
    for (int part = 0; part < parts_; part++) sum += parts[part * width_ + column];
    return sum;
  }

 private:
  __device__ void stage(int first, int count) const {
#pragma unroll 8
    for (int i = threadIdx.x; i < count * width_; i += kThreads) {
      band_[i + byWidth_.quotient(i) * (stride_ - width_)] = __ldg(weights_ + first * width_ + i);
    }
  }

  // The barriers also order the caller's accesses to the vectors.
  template <class Body>
  __device__ void eachBand(Body body) const {
    for (int first = 0; first < rows_; first += bandRows_) {
      const int count = min(bandRows_, rows_ - first);
      if (!isResident_) stage(first, count);
      __syncthreads();
      body(first, count);
      __syncthreads();
    }
  }

  const float* weights_;
  float* band_;
  int rows_, width_, stride_;
  Divisor byWidth_;
  int parts_, bandRows_;
  bool isResident_;
};

// Calls body(first row, end row) for each of this block's sequences.
template <class Body>
__device__ void eachSequence(const Gru& gru, const int* offsets, Body body) {
  for (int sequence = blockIdx.x; sequence < gru.sequences; sequence += gridDim.x) {
    body(offsets[sequence], offsets[sequence + 1]);
  }
}

template <class Body>
__device__ void eachUnit(int count, Body body) {
#pragma unroll 1
  for (int unit = threadIdx.x; unit < count; unit += kThreads) body(unit);
}

// states: [N, L * H]
KERNEL_AT(4) gruForward(Gru gru, const Layer* layers, const int* offsets, const float* input, float* states) {
  const int H = gru.hidden, statesWidth = gru.layers * H;
  float *vector = shared, *sums = shared + gru.span;
  for (int level = 0; level < gru.layers; level++) {
    const Layer layer = layers[level];
    float* const kept = gru.kept + level * gru.rows * 5 * H;

    const int width = level == 0 ? gru.inputWidth : H;
    const Matrix inputWeight(gru, layer.inputWeight, width);
    eachSequence(gru, offsets, [&](int begin, int end) {
      for (int row = begin; row < end; row++) {
        const float* below = level == 0 ? input + row * width : states + row * statesWidth + (level - 1) * H;
        eachUnit(width, [&](int j) { vector[j] = below[j]; });
        inputWeight.times(vector, layer.inputBias, sums);
        eachUnit(3 * H, [&](int j) { kept[row * 5 * H + j] = sums[j]; });
      }
    });

    const Matrix hiddenWeight(gru, layer.hiddenWeight, H);
    eachSequence(gru, offsets, [&](int begin, int end) {
      eachUnit(H, [&](int j) { vector[j] = 0; });
      for (int row = begin; row < end; row++) {
        float* const gates = kept + row * 5 * H;
        auto inputSide = [&](int j) { return float3{gates[j], gates[H + j], gates[2 * H + j]}; };
        // Asked for now, it arrives during the product.
        const float3 early = threadIdx.x < H ? inputSide(threadIdx.x) : float3{};
        hiddenWeight.times(vector, layer.hiddenBias, sums);
        eachUnit(H, [&](int j) {
          const float3 x = j < kThreads ? early : inputSide(j);
          const float r = sigmoid(x.x + sums[j]), z = sigmoid(x.y + sums[H + j]);
          const float hiddenSide = sums[2 * H + j], n = tanhf(x.z + r * hiddenSide), before = vector[j];
          gates[j] = r;
          gates[H + j] = z;
          gates[2 * H + j] = n;
          gates[3 * H + j] = hiddenSide;
          gates[4 * H + j] = before;
          states[row * statesWidth + level * H + j] = vector[j] = n + z * (before - n);
        });
      }
    });
  }
}

// Writes the gradients of both sides' sums, [L, N, 6H], of which products then make the weights' gradients.
// `fromAbove` is scratch of [N, H], and `inputGradient` may be null.
KERNEL_AT(3) gruBackward(Gru gru, const Layer* layers, const int* offsets, const float* statesGradient, float* fromAbove,
                         float* sumsGradient, float* inputGradient) {
  const int H = gru.hidden;
  float *vector = shared, *parts = shared + gru.span, *fromNext = shared + 2 * gru.span;
  for (int level = gru.layers - 1; level >= 0; level--) {
    const Layer layer = layers[level];
    float* const sides = sumsGradient + level * gru.rows * 6 * H;

    const Matrix hiddenWeight(gru, layer.hiddenWeight, H);
    eachSequence(gru, offsets, [&](int begin, int end) {
      eachUnit(H, [&](int j) { fromNext[j] = 0; });
      for (int row = end - 1; row >= begin; row--) {
        const float* gates = gru.kept + (level * gru.rows + row) * 5 * H;
        float *inputSide = sides + row * 6 * H, *hiddenSide = inputSide + 3 * H;
        eachUnit(H, [&](int j) {
          const float r = gates[j], z = gates[H + j], n = gates[2 * H + j];
          const float above = level + 1 < gru.layers ? fromAbove[row * H + j] : 0;
          const float state = statesGradient[(row * gru.layers + level) * H + j] + above + fromNext[j];
          const float forN = state * (1 - z) * (1 - n * n);
          const float forZ = state * (gates[4 * H + j] - n) * z * (1 - z);
          const float forR = forN * gates[3 * H + j] * r * (1 - r);
          inputSide[j] = hiddenSide[j] = vector[j] = forR;
          inputSide[H + j] = hiddenSide[H + j] = vector[H + j] = forZ;
          inputSide[2 * H + j] = forN;
          hiddenSide[2 * H + j] = vector[2 * H + j] = forN * r;
          fromNext[j] = state * z;
        });
        if (row == begin) break;
        hiddenWeight.transposedTimes(vector, parts);
        eachUnit(H, [&](int j) { fromNext[j] += hiddenWeight.total(parts, j); });
      }
    });

    float* const below = level == 0 ? inputGradient : fromAbove;
    if (!below) return;
    const int width = level == 0 ? gru.inputWidth : H;
    const Matrix inputWeight(gru, layer.inputWeight, width);
    eachSequence(gru, offsets, [&](int begin, int end) {
      for (int row = begin; row < end; row++) {
        eachUnit(3 * H, [&](int j) { vector[j] = sides[row * 6 * H + j]; });
        inputWeight.transposedTimes(vector, parts);
        eachUnit(width, [&](int j) { below[row * width + j] = inputWeight.total(parts, j); });
      }
    });
  }
}
