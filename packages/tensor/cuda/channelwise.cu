// Windows that keep each channel to itself. A thread takes one value of the result, and gathers what goes into it.
#include "reduce.cuh"
#include "window.cuh"

// Calls body(point of the filter, pixel) for those of a place's pixels that are not padding.
template <class Body>
__device__ void eachPixel(const Window& w, int place, Body body) {
  const int column = place % w.columns, row = place / w.columns % w.rows, image = place / w.columns / w.rows;
#pragma unroll 1
  for (int down = 0; down < w.sizeY; down++) {
#pragma unroll 1
    for (int across = 0; across < w.sizeX; across++) {
      const int pixel = w.pixelAt(image, row, column, down, across);
      if (pixel >= 0) body(down * w.sizeX + across, pixel);
    }
  }
}

// Calls body(point of the filter, place) for each place whose window holds the pixel.
template <class Body>
__device__ void eachPlace(const Window& w, int pixel, Body body) {
  const Reach reach(w);
#pragma unroll 1
  for (int down = 0; down < w.sizeY; down++) {
#pragma unroll 1
    for (int across = 0; across < w.sizeX; across++) {
      const int place = reach.placeAt(pixel, down, across);
      if (place >= 0) body(down * w.sizeX + across, place);
    }
  }
}

// This thread's position and channel in a result, and that channel of any array.
struct Cell {
  int channels, position, channel;

  __device__ explicit Cell(const Window& w)
      : channels(w.channels), position(threadIndex() / w.channels), channel(threadIndex() % w.channels) {}
  __device__ float of(const float* values, int at) const { return __ldg(values + at * channels + channel); }
};

KERNEL depthwise(int count, Window w, const float* input, const float* weight, float* output) {
  if (threadIndex() >= count) return;
  const Cell cell(w);
  float sum = 0;
  eachPixel(w, cell.position, [&](int point, int pixel) { sum += cell.of(input, pixel) * cell.of(weight, point); });
  output[threadIndex()] = sum;
}

KERNEL depthwiseInputGradient(int count, Window w, const float* outputGradient, const float* weight, float* gradient) {
  if (threadIndex() >= count) return;
  const Cell cell(w);
  float sum = 0;
  eachPlace(w, cell.position, [&](int point, int place) { sum += cell.of(outputGradient, place) * cell.of(weight, point); });
  gradient[threadIndex()] = sum;
}

// The rows are the places, and the columns the weights.
KERNEL depthwiseWeightGradient(Columns columns, Window w, const float* outputGradient, const float* input, float* gradient) {
  columns.sum({gradient}, [&](int place, int column, float* sum) {
    const int channel = column % w.channels, point = column / w.channels, line = place / w.columns;
    const int pixel = w.pixelAt(line / w.rows, line % w.rows, place % w.columns, point / w.sizeX, point % w.sizeX);
    if (pixel >= 0) sum[0] += outputGradient[place * w.channels + channel] * input[pixel * w.channels + channel];
  });
}

// The first of a window's largest values, passing over a NaN as tfjs does.
struct Winner {
  float value = -INFINITY;
  int pixel = -1;

  __device__ Winner(const Window& w, const Cell& cell, int place, const float* input) {
    eachPixel(w, place, [&](int, int at) {
      if (const float own = cell.of(input, at); own > value) value = own, pixel = at;
    });
  }
};

KERNEL maxPool(int count, Window w, const float* input, const float*, float* output) {
  if (threadIndex() >= count) return;
  const Cell cell(w);
  output[threadIndex()] = Winner(w, cell, cell.position, input).value;
}

KERNEL_AT(4) maxPoolGradient(int count, Window w, const float* outputGradient, const float* input, float* gradient) {
  if (threadIndex() >= count) return;
  const Cell cell(w);
  float sum = 0;
  eachPlace(w, cell.position, [&](int, int place) {
    if (Winner(w, cell, place, input).pixel == cell.position) sum += cell.of(outputGradient, place);
  });
  gradient[threadIndex()] = sum;
}
