#pragma once

#include "common.cuh"

// A filter that slides over images [images, height, width, channels], to give [images, rows, columns, filters].
// A place is one of [images, rows, columns], and a pixel one of [images, height, width].
struct Window {
  int images, height, width, channels, rows, columns, filters;
  int sizeY, sizeX, strideY, strideX, dilationY, dilationX, top, left;

  // The pixel that the filter's point (down, across) meets at a place, or -1 in the padding.
  __device__ int pixelAt(int image, int row, int column, int down, int across) const {
    const unsigned y = row * strideY - top + down * dilationY, x = column * strideX - left + across * dilationX;
    return y < height && x < width ? (image * height + y) * width + x : -1;
  }
};

// The other way: the place at which that point meets a pixel, or -1 if there is none.
class Reach {
 public:
  __device__ explicit Reach(const Window& w) : w_(w), width_(w.width), height_(w.height), strideY_(w.strideY), strideX_(w.strideX) {}

  __device__ int placeAt(int pixel, int down, int across) const {
    const int x = width_.takeRemainder(pixel), y = height_.takeRemainder(pixel), image = pixel;
    int row = y + w_.top - down * w_.dilationY, column = x + w_.left - across * w_.dilationX;
    if (row < 0 || column < 0) return -1;
    const bool isBetween = strideY_.takeRemainder(row) | strideX_.takeRemainder(column);
    return isBetween || row >= w_.rows || column >= w_.columns ? -1 : (image * w_.rows + row) * w_.columns + column;
  }

 private:
  const Window& w_;
  Divisor width_, height_, strideY_, strideX_;
};
