// A stack of PyTorch GRU layers over sequences that are laid end to end.
// N rows in all, S sequences, I input width, H hidden width, L layers. Weights have the gates in the order r, z, n.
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

  Index widthInto(Index layer) const { return layer ? hidden : inputWidth; }
};

// `states` [N, L * H] gets every layer's state after each row. `kept` [L, N, 5H] is for the backward pass, which
// uses it up.
void gruForward(const Gru& gru, float* states, float* kept);
void gruBackward(const Gru& gru, float* kept, const float* statesGradient, float* inputGradient,
                 const std::vector<GruLayer>& gradients);

}  // namespace millrace
