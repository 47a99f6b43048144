// Optimiser updates of all parameters, in place and in one pass. src/ops/update.ts explains the numbers.
#pragma once

#include <vector>

#include "simd.h"

namespace millrace {

struct Update {
  Index count;
  float* weights;
  const float* gradient;
  float gradientScale, gradientLimit, coupledDecay, rate;
};

struct Adam : Update {
  float *mean, *square, *largestSquare;  // the last is null without AMSGrad
  float shrink, meanGain, squareGain, rootCorrection, epsilon;
};

struct Sgd : Update {
  float* velocity;  // null without momentum
  float momentum, gain;
  bool nesterov;
};

void adamUpdate(const std::vector<Adam>& parameters);
void sgdUpdate(const std::vector<Sgd>& parameters);

}  // namespace millrace
