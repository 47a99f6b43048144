// Norms of each row of a table [rows, width]. A gain's gradient is a second kernel, which sums down the columns.
#include "reduce.cuh"

// `inverses` [rows] is kept for the gradients.
KERNEL rmsNorm(int lanes, int rows, int width, float epsilon, const float* input, const float* gain, float* inverses,
               float* output) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  const float inverse = rsqrtf(row.sum([&](int at, int) { return input[at] * input[at]; }) / width + epsilon);
  if (row.lane == 0) inverses[row.index] = inverse;
  row.each([&](int at, int column) { output[at] = input[at] * inverse * gain[column]; });
}

KERNEL rmsNormInputGradient(int lanes, int rows, int width, const float* input, const float* gain,
                            const float* inverses, const float* outputGradient, float* gradient) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  const float inverse = inverses[row.index];
  const float along = row.sum([&](int at, int column) { return outputGradient[at] * gain[column] * input[at]; });
  const float back = along * inverse * inverse / width;
  row.each([&](int at, int column) { gradient[at] = (outputGradient[at] * gain[column] - input[at] * back) * inverse; });
}

KERNEL rmsNormGainGradient(Columns columns, const float* input, const float* inverses, const float* outputGradient,
                           float* gradient) {
  columns.sum({gradient}, [&](int row, int column, float* sums) {
    const int at = row * columns.width + column;
    sums[0] += outputGradient[at] * input[at] * inverses[row];
  });
}

// Layer norm, exact GELU and dropout in turn.
struct NormGelu {
  const float *input, *gain, *bias;
  float2* moments;  // [rows]: the mean, and one over the deviation
  Dropout dropout;

  __device__ float normal(int at, float2 moment) const { return (input[at] - moment.x) * moment.y; }
  __device__ static float shareBelow(float x) { return 0.5f * (1 + erff(x * 0.70710678f)); }

  // The gradient at the layer norm's output.
  __device__ float slope(int at, int column, float normal, float outputGradient) const {
    const float x = normal * gain[column] + bias[column];
    return outputGradient * dropout.factor(at) * (shareBelow(x) + x * 0.39894228f * __expf(-0.5f * x * x));
  }
};

KERNEL normGelu(int lanes, int rows, int width, NormGelu layer, float epsilon, float* output) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  const float mean = row.sum([&](int at, int) { return layer.input[at]; }) / width;
  const float squares = row.sum([&](int at, int) { return (layer.input[at] - mean) * (layer.input[at] - mean); });
  const float2 moment{mean, rsqrtf(squares / width + epsilon)};
  if (row.lane == 0) layer.moments[row.index] = moment;
  row.each([&](int at, int column) {
    const float x = layer.normal(at, moment) * layer.gain[column] + layer.bias[column];
    output[at] = x * NormGelu::shareBelow(x) * layer.dropout.factor(at);
  });
}

KERNEL normGeluInputGradient(int lanes, int rows, int width, NormGelu layer, const float* outputGradient,
                             float* gradient) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  const float2 moment = layer.moments[row.index];
  float sum = 0, along = 0;
  row.each([&](int at, int column) {
    const float normal = layer.normal(at, moment);
    const float slope = gradient[at] = layer.slope(at, column, normal, outputGradient[at]) * layer.gain[column];
    sum += slope;
    along += slope * normal;
  });
  sum = sumOver(lanes, sum) / width;
  along = sumOver(lanes, along) / width;
  row.each([&](int at, int) { gradient[at] = (gradient[at] - sum - layer.normal(at, moment) * along) * moment.y; });
}

KERNEL normGeluGainGradients(Columns columns, NormGelu layer, const float* outputGradient, float* gainGradient,
                             float* biasGradient) {
  columns.sum({gainGradient, biasGradient}, [&](int row, int column, float* sums) {
    const int at = row * columns.width + column;
    const float normal = layer.normal(at, layer.moments[row]);
    const float slope = layer.slope(at, column, normal, outputGradient[at]);
    sums[0] += slope * normal;
    sums[1] += slope;
  });
}

__device__ float inverseLength(const Row& row, const float* input) {
  const float squares = row.sum([&](int at, int) { return input[at] * input[at]; });
  return squares == 0 ? 0 : rsqrtf(squares);
}

// output = earlier + the input's rows at length 1. `earlier` is null or the output itself.
KERNEL addUnitRows(int lanes, int rows, int width, const float* input, const float* earlier, int relu, float* output) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  const float inverse = inverseLength(row, input);
  row.each([&](int at, int) {
    const float sum = input[at] * inverse + (earlier ? earlier[at] : 0);
    output[at] = relu && sum < 0 ? 0 : sum;
  });
}

// `rectified` is the output if it went through a ReLU, and otherwise null.
KERNEL unitRowsGradient(int lanes, int rows, int width, const float* input, const float* rectified,
                        const float* outputGradient, float* gradient) {
  const Row row(lanes, width);
  if (row.index >= rows) return;
  auto passed = [&](int at) { return !rectified || rectified[at] > 0 ? outputGradient[at] : 0; };
  const float inverse = inverseLength(row, input);
  const float along = row.sum([&](int at, int) { return passed(at) * input[at]; }) * inverse;
  row.each([&](int at, int) { gradient[at] = (passed(at) - input[at] * inverse * along) * inverse; });
}
