// A filter that slides over images [images, height, width, channels], to give [images, rows, columns, filters].
// src/primitives/primitives.ts describes the operands.
#pragma once

#include "simd.h"

namespace millrace {

struct Window {
  Index images, height, width, channels, rows, columns, filters;
  Index sizeY, sizeX, strideY, strideX, dilationY, dilationX, top, left;
  bool isBf16;  // of conv2d and its gradients

  Index area() const { return sizeY * sizeX; }
  Index taps() const { return area() * channels; }
  Index placesInImage() const { return rows * columns; }
  Index places() const { return images * placesInImage(); }
  Index imageSize() const { return height * width * channels; }

  // Calls body(place, image, y, x) for those places of the output, with the corner of each one's window.
  template <class Body>
  void eachPlace(Index begin, Index end, Body body) const {
    if (begin >= end) return;
    Index column = begin % columns, row = begin / columns % rows, image = begin / placesInImage();
    for (Index place = begin; place < end; place++) {
      body(place, image, row * strideY - top, column * strideX - left);
      if (++column < columns) continue;
      column = 0;
      if (++row == rows) row = 0, image++;
    }
  }

  // Calls body(place in the filter, index of the pixel's first channel), with -1 for a pixel of the padding.
  template <class Body>
  void eachPixel(Index image, Index cornerY, Index cornerX, Body body) const {
    for (Index down = 0, y = cornerY; down < sizeY; down++, y += dilationY) {
      for (Index across = 0, x = cornerX; across < sizeX; across++, x += dilationX) {
        const bool isInside = y >= 0 && y < height && x >= 0 && x < width;
        body(down * sizeX + across, isInside ? ((image * height + y) * width + x) * channels : -1);
      }
    }
  }
};

using Slide = void(const Window& w, const float* a, const float* b, float* output);

Slide conv2d, conv2dInputGradient, conv2dWeightGradient;
Slide depthwise, depthwiseInputGradient, depthwiseWeightGradient, maxPool, maxPoolGradient;

}  // namespace millrace
