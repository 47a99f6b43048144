// Convolution, ReLU and max pooling as one operation, on images laid out [height, width, channels].
#pragma once

#include <vector>

#include "bf16.h"

namespace millrace {

struct Convolution {
  Index images, height, width, channels;
  Index filters, size, padding, stride, pool;
  bool relu;
  bool flatten;         // an image's output is [filters, windows], not [windows, filters]
  bool isBf16;
  const float* input;   // [images, height, width, channels]
  const float* weight;  // [filters, channels, size, size]

  Index pooled(Index length) const { return ((length + 2 * padding - size) / stride + 1) / pool; }
  Index windows() const { return pooled(height) * pooled(width); }
  Index area() const { return pool * pool; }
  Index outputAt(Index window, Index filter) const {
    return flatten ? filter * windows() + window : window * filters + filter;
  }

  // With channels last, each row of a patch is `span` neighbouring floats of the padded image.
  Index span() const { return size * channels; }
  Index paddedRow() const { return (width + 2 * padding) * channels; }
  // With room for a vector that starts in the last patch.
  Index paddedSize() const { return (height + 2 * padding) * paddedRow() + kLanes; }
  Index paddedAt(Index y) const { return (y + padding) * paddedRow() + padding * channels; }

  // Copies an image into the middle of `padded`, rounded if in bf16, and leaves the border as it is.
  void pad(Index image, float* padded) const {
    const Index row = width * channels;
    for (Index y = 0; y < height; y++) {
      const float* from = input + (image * height + y) * row;
      float* to = padded + paddedAt(y);
      if (isBf16) eachVector(0, row, [=](auto at) { at.put(to, rounded(at.get(from))); });
      else std::memcpy(to, from, row * sizeof(float));
    }
  }

  float operand(float value) const { return isBf16 ? rounded(value) : value; }

  // [windows, area]: where the patch of each place in each pooling window starts in the padded image.
  std::vector<int32_t> patches() const {
    std::vector<int32_t> starts(windows() * area());
    for (Index i = 0; i < Index(starts.size()); i++) {
      Index window = i / area(), place = i % area();
      Index y = window / pooled(width) * pool + place / pool, x = window % pooled(width) * pool + place % pool;
      starts[i] = int32_t(stride * (y * paddedRow() + x * channels));
    }
    return starts;
  }

  // Calls body(index into the weight, filter, patch row, place in the span) for every weight.
  template <class Body>
  void eachWeight(Body body) const {
    for (Index filter = 0, at = 0; filter < filters; filter++) {
      for (Index channel = 0; channel < channels; channel++) {
        for (Index y = 0; y < size; y++) {
          for (Index x = 0; x < size; x++) body(at++, filter, y, x * channels + channel);
        }
      }
    }
  }
};

// `winners` is [images, windows, filters]: the place in its window that each output came from, or -1 where
// ReLU cut it off. `bias` may be null.
void convolve(const Convolution& layer, const float* bias, float* output, float* winners);

void convolutionWeightGradient(const Convolution& layer, const float* winners, const float* outputGradient,
                               float* weightGradient, float* biasGradient);

void convolutionInputGradient(const Convolution& layer, const float* winners, const float* outputGradient,
                              float* inputGradient);

}  // namespace millrace
