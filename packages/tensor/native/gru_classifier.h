// A GRU, a hidden layer with ReLU over all its layers' states, and the cross-entropy of a class at every row.
// W = L * H, F hidden units, C classes, P parameters.
#pragma once

#include "gru.h"

namespace millrace {

struct GruClassifier {
  Gru gru;
  Index units, classes;
  const float *hiddenWeight, *hiddenBias;  // [F, W], [F]
  const float *outputWeight, *outputBias;  // [C, F], [C]
  const int32_t* labels;                   // [N]; a row whose label is not a class is left out

  double parameterCount() const;
};

struct Totals {
  double loss = 0, correct = 0;
};

// Unless it is null, `gradients` [sliceCount(N), P] gets each slice's gradients of its summed loss.
Totals gruClassifier(const GruClassifier& network, float* gradients);

}  // namespace millrace
