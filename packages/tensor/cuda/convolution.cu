// Convolution as a product whose operand is read straight from the images, so that no matrix of patches is stored.
// A tap is one of [sizeY, sizeX, channels], and a weight is [taps, filters].
#include "tile.cuh"
#include "window.cuh"

// The input as [places, taps], which is A of the convolution and, transposed, A of its weight's gradient.
template <bool Transposed>
class Patches {
 public:
  static constexpr bool kAlongDepth = !Transposed;

  __device__ Patches(const float* input, const Window& w)
      : input_(input), w_(w), columns_(w.columns), rows_(w.rows), channels_(w.channels), sizeX_(w.sizeX) {}

  __device__ float at(int line, int depth) const {
    int place = Transposed ? depth : line, tap = Transposed ? line : depth;
    const int column = columns_.takeRemainder(place), row = rows_.takeRemainder(place);
    const int channel = channels_.takeRemainder(tap), across = sizeX_.takeRemainder(tap);
    const int pixel = w_.pixelAt(place, row, column, tap, across);
    return pixel < 0 ? 0 : __ldg(input_ + pixel * w_.channels + channel);
  }

 private:
  const float* input_;
  const Window& w_;
  Divisor columns_, rows_, channels_, sizeX_;
};

// The input's gradient sums over a depth of [sizeY, sizeX, filters].
struct Depth {
  Divisor filters, sizeX;

  __device__ explicit Depth(const Window& w) : filters(w.filters), sizeX(w.sizeX) {}
};

// [pixels, depth]: the gradient of each sum that a pixel went into.
struct Reached {
  static constexpr bool kAlongDepth = true;
  const float* gradient;
  const Window& w;
  Reach reach;
  Depth by;

  __device__ float at(int pixel, int depth) const {
    const int filter = by.filters.takeRemainder(depth), across = by.sizeX.takeRemainder(depth);
    const int place = reach.placeAt(pixel, depth, across);
    return place < 0 ? 0 : __ldg(gradient + place * w.filters + filter);
  }
};

// The weight as [channels, depth].
struct ByChannel {
  static constexpr bool kAlongDepth = true;
  const float* weight;
  const Window& w;
  Depth by;

  __device__ float at(int channel, int depth) const {
    const int filter = by.filters.takeRemainder(depth);
    return __ldg(weight + (depth * w.channels + channel) * w.filters + filter);
  }
};

KERNEL conv2d(Product p, Window w) { Tile<kSmall>(p).compute(Patches<false>(p.a, w), Dense<false>{p.b, p.n}); }

// A is the input, and B the output's gradient.
KERNEL conv2dWeightGradient(Product p, Window w) {
  Tile<kSmall>(p).compute(Patches<true>(p.a, w), Dense<false>{p.b, p.n});
}

// A is the output's gradient, and B the weight.
KERNEL conv2dInputGradient(Product p, Window w) {
  Tile<kSmall>(p).compute(Reached{p.a, w, Reach(w), Depth(w)}, ByChannel{p.b, w, Depth(w)});
}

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
