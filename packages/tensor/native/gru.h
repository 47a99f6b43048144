// A stack of PyTorch GRU layers over sequences that are laid end to end.
// N rows in all, S sequences, I input width, H hidden width, L layers. Gates are in the order r, z, n.
#pragma once

#include <vector>

#include "simd.h"

namespace millrace {

// Weights, or their gradients.
struct GruLayer {
  float* inputWeight;   // [3H, I] in the first layer, [3H, H] above it
  float* hiddenWeight;  // [3H, H]
  float* inputBias;     // [3H]
  float* hiddenBias;    // [3H]
};

struct Gru {
  Index rows, sequences, inputWidth, hidden;
  const int32_t* offsets;  // [S + 1]
  const float* input;      // [N, I]
  std::vector<GruLayer> layers;
  float* states;  // [N, L * H]: every layer's state after each row
  float* gates;   // [L, N, 4H]: r, z, n and the hidden side of n, kept for the backward pass
};

void gruForward(const Gru& gru);
void gruBackward(const Gru& gru, const float* statesGradient, float* inputGradient,
                 const std::vector<GruLayer>& gradients);

}  // namespace millrace
