// Convolution in float32, and the pooling that follows it in either precision.
#include "convolution.cuh"
#include "float-cores.cuh"

KERNEL conv2d(Product p, Window w) { convolve<FloatCores<kSmall>>(p, w); }
KERNEL conv2dWeightGradient(Product p, Window w) { convolveForWeight<FloatCores<kSmall>>(p, w); }
KERNEL conv2dInputGradient(Product p, Window w) { convolveForInput<FloatCores<kSmall>>(p, w); }

// What the fused convolution does to its sums [images, rows, columns, filters], whose sides are multiples of `pool`.
struct Pooling {
  int rows, columns, filters, pool, relu, flatten;
};

// One of [images, windows, filters]: where its output is, and where the sums of its pooling window are.
struct Square {
  const Pooling& c;
  int output, corner;

  __device__ Square(int index, const Pooling& c) : c(c) {
    const int across = c.columns / c.pool, windows = c.rows / c.pool * across;
    const int filter = index % c.filters, window = index / c.filters % windows, image = index / c.filters / windows;
    output = c.flatten ? (image * c.filters + filter) * windows + window : index;
    corner = ((image * c.rows + window / across * c.pool) * c.columns + window % across * c.pool) * c.filters + filter;
  }

  // Calls body(place in the window, index of its sum).
  template <class Body>
  __device__ void each(Body body) const {
#pragma unroll 1
    for (int y = 0; y < c.pool; y++) {
#pragma unroll 2
      for (int x = 0; x < c.pool; x++) body(y * c.pool + x, corner + (y * c.columns + x) * c.filters);
    }
  }
};

KERNEL pool(int count, Pooling c, const float* sums, const float* bias, float* output, float* winners) {
  if (threadIndex() >= count) return;
  const Square window(threadIndex(), c);
  float largest = 0, winner = 0;
  window.each([&](int place, int at) {
    const float sum = sums[at];
    if (place == 0 || sum > largest || isnan(sum)) largest = sum, winner = place;
  });
  if (bias) largest += bias[threadIndex() % c.filters];
  const bool isCut = c.relu && largest <= 0;
  output[window.output] = isCut ? 0 : largest;
  winners[threadIndex()] = isCut ? -1 : winner;
}

KERNEL unpool(int count, Pooling c, const float* winners, const float* outputGradient, float* sumsGradient) {
  if (threadIndex() >= count) return;
  const Square window(threadIndex(), c);
  const float winner = winners[threadIndex()], gradient = outputGradient[window.output];
  window.each([&](int place, int at) { sumsGradient[at] = place == winner ? gradient : 0; });
}
