// All parameters in one launch. They and their rates are listed in a table in device memory, and a block takes 2,048
// values of one. src/ops/update.ts explains the numbers.
#include "reduce.cuh"

constexpr int kValuesInBlock = 2048;

// A parameter's place in the grid.
struct Span {
  int firstBlock, count;
};

struct Gradient {
  Span span;
  const float* values;
};

struct Parameter {
  Span span;
  const float* gradient;
  float *weights, *state[3];
  float gradientScale, gradientLimit, coupledDecay, rate;
  union {
    struct {
      float shrink, meanGain, squareGain, rootCorrection, epsilon;
    } adam;
    struct {
      float momentum, gain, nesterov;
    } sgd;
  };
};

// This block's row of the table, read once for all its threads.
template <class Entry>
__device__ const Entry& entryOfBlock(const Entry* table, int entries) {
  __shared__ Entry entry;
  __shared__ int found;
  for (int i = threadIdx.x; i < entries; i += kThreads) {
    const Span span = table[i].span;
    if (blockIdx.x - span.firstBlock < ceilDivide(span.count, kValuesInBlock)) found = i;
  }
  __syncthreads();
  if (threadIdx.x < sizeof(Entry) / sizeof(int)) {
    reinterpret_cast<int*>(&entry)[threadIdx.x] = reinterpret_cast<const int*>(table + found)[threadIdx.x];
  }
  __syncthreads();
  return entry;
}

template <class Body>
__device__ void eachValue(Span span, Body body) {
  const int first = (blockIdx.x - span.firstBlock) * kValuesInBlock;
#pragma unroll 2
  for (int i = first + threadIdx.x; i < min(span.count, first + kValuesInBlock); i += kThreads) body(i);
}

KERNEL clipFactor(const Gradient* table, int entries, float limit, float guard, float* factor, Meeting meeting) {
  const Gradient gradient = entryOfBlock(table, entries);
  float squares[1] = {};
  eachValue(gradient.span, [&](int i) { squares[0] += __ldg(gradient.values + i) * __ldg(gradient.values + i); });
  if (!meeting.sumOverGrid(squares)) return;
  const float share = limit / (sqrtf(squares[0]) + guard);
  *factor = share > 1 ? 1 : share;
}

// Calls change(index, weight, the gradient as used), and takes what it gives from the weight. `scale` may be null.
template <class Change>
__device__ void update(const Parameter& p, const float* scale, Change change) {
  const float factor = p.gradientScale * (scale ? *scale : 1), limit = p.gradientLimit;
  eachValue(p.span, [&](int i) {
    const float weight = p.weights[i], scaled = __ldg(p.gradient + i) * factor;
    const float limited = scaled > limit ? limit : scaled < -limit ? -limit : scaled;
    p.weights[i] = weight - change(i, weight, limited + weight * p.coupledDecay);
  });
}

KERNEL adam(const Parameter* table, int entries, const float* scale) {
  const Parameter p = entryOfBlock(table, entries);
  float *means = p.state[0], *squares = p.state[1], *largestSquares = p.state[2];
  update(p, scale, [&](int i, float weight, float gradient) {
    float mean = means[i], square = squares[i];
    means[i] = mean += (gradient - mean) * p.adam.meanGain;
    squares[i] = square += (gradient * gradient - square) * p.adam.squareGain;
    if (largestSquares) largestSquares[i] = square = fmaxf(square, largestSquares[i]);
    return weight * p.adam.shrink + mean / (sqrtf(square) * p.adam.rootCorrection + p.adam.epsilon) * p.rate;
  });
}

KERNEL sgd(const Parameter* table, int entries, const float* scale) {
  const Parameter p = entryOfBlock(table, entries);
  float* velocities = p.state[0];
  update(p, scale, [&](int i, float, float gradient) {
    if (!velocities) return gradient * p.rate;
    const float velocity = velocities[i] = velocities[i] * p.sgd.momentum + gradient * p.sgd.gain;
    return (p.sgd.nesterov ? gradient + velocity * p.sgd.momentum : velocity) * p.rate;
  });
}
