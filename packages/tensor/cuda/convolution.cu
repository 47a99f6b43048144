// Convolution as a product whose operand is read straight from the images, so that no matrix of patches is stored.
// Images are [images, height, width, channels]. A tap is a place in a filter: [size, size, channels].
#include "tile.cuh"

struct Convolution {
  int height, width, channels, filters, size, padding, stride;
  int rows, columns;  // of the sums, less those that pooling leaves out
  int pool, relu, flatten;
};

// [places of the sums, taps]
class Patches {
 public:
  static constexpr bool kAlongDepth = true;

  __device__ Patches(const float* input, const Convolution& c)
      : input_(input), c_(c), columns_(c.columns), rows_(c.rows), channels_(c.channels), size_(c.size) {}

  __device__ float at(int place, int tap) const {
    const int column = columns_.takeRemainder(place), row = rows_.takeRemainder(place), image = place;
    const int channel = channels_.takeRemainder(tap), across = size_.takeRemainder(tap), down = tap;
    const unsigned y = row * c_.stride - c_.padding + down, x = column * c_.stride - c_.padding + across;
    if (y >= c_.height || x >= c_.width) return 0;
    return __ldg(input_ + ((image * c_.height + y) * c_.width + x) * c_.channels + channel);
  }

 private:
  const float* input_;
  const Convolution& c_;
  Divisor columns_, rows_, channels_, size_;
};

struct TransposedPatches {
  static constexpr bool kAlongDepth = false;
  Patches patches;

  __device__ float at(int tap, int place) const { return patches.at(place, tap); }
};

// [pixels of the input, size * size * filters]: the gradient of each sum that a pixel went into.
class Reach {
 public:
  static constexpr bool kAlongDepth = true;

  __device__ Reach(const float* gradient, const Convolution& c)
      : gradient_(gradient), c_(c), width_(c.width), height_(c.height), filters_(c.filters), size_(c.size),
        stride_(c.stride) {}

  __device__ float at(int pixel, int depth) const {
    const int x = width_.takeRemainder(pixel), y = height_.takeRemainder(pixel), image = pixel;
    const int filter = filters_.takeRemainder(depth), across = size_.takeRemainder(depth), down = depth;
    int row = y + c_.padding - down, column = x + c_.padding - across;
    if (row < 0 || column < 0) return 0;
    const bool isBetween = stride_.takeRemainder(row) | stride_.takeRemainder(column);
    if (isBetween || row >= c_.rows || column >= c_.columns) return 0;
    return __ldg(gradient_ + ((image * c_.rows + row) * c_.columns + column) * c_.filters + filter);
  }

 private:
  const float* gradient_;
  const Convolution& c_;
  Divisor width_, height_, filters_, size_, stride_;
};

// A is the input, and B the weight as [filters, taps].
KERNEL convolve(Product p, Convolution c) { Tile<kSmall>(p).compute(Patches(p.a, c), Dense<true>{p.b, p.k}); }

// A is the sums' gradient, and B the input. C is [filters, taps].
KERNEL convolutionWeightGradient(Product p, Convolution c) {
  Tile<kSmall>(p).compute(Dense<false>{p.a, p.m}, TransposedPatches{Patches(p.b, c)});
}

// A is the sums' gradient, and B the weight as [channels, size, size, filters].
KERNEL convolutionInputGradient(Product p, Convolution c) { Tile<kSmall>(p).compute(Reach(p.a, c), Dense<true>{p.b, p.k}); }

// One of [images, windows, filters]: where its output is, and where the sums of its pooling window are.
struct Window {
  const Convolution& c;
  int output, corner;

  __device__ Window(int index, const Convolution& c) : c(c) {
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

KERNEL pool(int count, Convolution c, const float* sums, float* output, float* winners) {
  if (threadIndex() >= count) return;
  const Window window(threadIndex(), c);
  float largest = 0, winner = 0;
  window.each([&](int place, int at) {
    const float sum = sums[at];
    if (place == 0 || sum > largest || isnan(sum)) largest = sum, winner = place;
  });
  const bool isCut = c.relu && largest <= 0;
  output[window.output] = isCut ? 0 : largest;
  winners[threadIndex()] = isCut ? -1 : winner;
}

KERNEL unpool(int count, Convolution c, const float* winners, const float* outputGradient, float* sumsGradient) {
  if (threadIndex() >= count) return;
  const Window window(threadIndex(), c);
  const float winner = winners[threadIndex()], gradient = outputGradient[window.output];
  window.each([&](int place, int at) { sumsGradient[at] = place == winner ? gradient : 0; });
}
