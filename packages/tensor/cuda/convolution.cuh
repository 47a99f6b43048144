// Convolution as a product whose operand is read straight from the images, so that no matrix of patches is stored.
// A tap is one of [sizeY, sizeX, channels], and a weight is [taps, filters].
#pragma once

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

template <class Cores>
__device__ void convolve(const Product& p, const Window& w) {
  Tile<Cores>(p).compute(Patches<false>(p.a, w), Dense<false>{p.b, p.n});
}

// A is the input, and B the output's gradient.
template <class Cores>
__device__ void convolveForWeight(const Product& p, const Window& w) {
  Tile<Cores>(p).compute(Patches<true>(p.a, w), Dense<false>{p.b, p.n});
}

// A is the output's gradient, and B the weight.
template <class Cores>
__device__ void convolveForInput(const Product& p, const Window& w) {
  Tile<Cores>(p).compute(Reached{p.a, w, Reach(w), Depth(w)}, ByChannel{p.b, w, Depth(w)});
}
