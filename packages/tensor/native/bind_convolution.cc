// Called from src/backends/cpu/kernels.
#include <algorithm>

#include "convolution.h"
#include "exports.h"

namespace millrace {
namespace {

float* readImages(Arguments& in, const Convolution& layer) {
  return in.floats(double(layer.images) * layer.height, double(layer.width) * layer.channels);
}

Convolution readLayer(Arguments& in) {
  Convolution layer{in.size(), in.size(), in.size(), in.size(), in.size(), in.size(), in.size(),
                    in.size(), in.size(), in.flag(), in.flag(), in.flag(), nullptr,   nullptr};
  const Index shortest = std::min(layer.height, layer.width) + 2 * layer.padding;
  in.require(std::min({layer.channels, layer.filters, layer.size, layer.stride, layer.pool}) > 0 &&
                 layer.size <= shortest && layer.pooled(std::min(layer.height, layer.width)) > 0,
             "ends sizes that leave no output");
  // Places in one image and in the weights are 32-bit numbers.
  const double pixels = (layer.height + 2.0 * layer.padding) * (layer.width + 2.0 * layer.padding);
  const double patch = double(layer.size) * layer.size * layer.channels;
  in.require(std::max(pixels * layer.channels, (patch + kLanes * layer.size) * layer.filters) < INT32_MAX / 2,
             "ends sizes that are too large");
  layer.input = readImages(in, layer);
  layer.weight = in.floats(layer.filters, patch);
  return layer;
}

float* readOutputs(Arguments& in, const Convolution& layer) {
  return in.floats(double(layer.images) * layer.windows(), layer.filters);
}

double callConvolve(Arguments& in) {
  Convolution layer = readLayer(in);
  float *bias = in.floatsOrNull(layer.filters), *output = readOutputs(in, layer);
  convolve(layer, bias, output, readOutputs(in, layer));
  return 0;
}

double callWeightGradient(Arguments& in) {
  Convolution layer = readLayer(in);
  float *winners = readOutputs(in, layer), *outputGradient = readOutputs(in, layer);
  float* weightGradient = in.floats(layer.filters, layer.size * layer.span());
  convolutionWeightGradient(layer, winners, outputGradient, weightGradient, in.floats(layer.filters));
  return 0;
}

double callInputGradient(Arguments& in) {
  Convolution layer = readLayer(in);
  float *winners = readOutputs(in, layer), *outputGradient = readOutputs(in, layer);
  convolutionInputGradient(layer, winners, outputGradient, readImages(in, layer));
  return 0;
}

const Exports exports{
    {"convolve", callConvolve},
    {"convolutionWeightGradient", callWeightGradient},
    {"convolutionInputGradient", callInputGradient},
};

}  // namespace
}  // namespace millrace
