// Optimiser updates, in place and in one pass. src/ops/update.ts explains the numbers.
#pragma once

#include "simd.h"

namespace millrace {

struct Update {
  Index count;
  float* weights;
  const float* gradient;
  float gradientScale, gradientLimit, coupledDecay, rate;
};

struct Adam {
  float *mean, *square, *largestSquare;  // the last is null without AMSGrad
  float shrink, meanGain, squareGain, rootCorrection, epsilon;
};

struct Momentum {
  float* velocity;  // null without momentum
  float momentum, gain;
  bool nesterov;
};

void adamUpdate(const Update& update, const Adam& adam);
void sgdUpdate(const Update& update, const Momentum& momentum);

}  // namespace millrace
