// Each thread takes some sequences through all steps and layers, so threads never meet inside a recurrence.
// Within a thread the sequences are ordered longest first: those still running at a step are a prefix.
#include "gru.h"

#include "matmul.h"
#include "scratch.h"
#include "thread_pool.h"

namespace millrace {
namespace {

// A thread's sequences, which fill the rows from `top` to `top + rows`.
class Share {
 public:
  Index top, rows;

  Share(const Gru& gru, int part, int parts) {
    const int32_t* last = gru.offsets + gru.sequences;
    auto boundary = [&](int at) {
      Index target = gru.rows * at / parts;
      const int32_t* after = std::lower_bound(gru.offsets, last, target);
      return after > gru.offsets && target - after[-1] < *after - target ? after - 1 : after;
    };
    const int32_t *begin = boundary(part), *end = boundary(part + 1);
    top = *begin;
    rows = *end - top;
    for (const int32_t* at = begin; at < end; at++) sequences_.push_back({at[0], at[1] - at[0]});
    std::sort(sequences_.begin(), sequences_.end(), [](auto a, auto b) { return a.length > b.length; });
  }

  Index count() const { return sequences_.size(); }
  Index steps() const { return sequences_.empty() ? 0 : sequences_[0].length; }
  Index rowOf(Index sequence, Index step) const { return sequences_[sequence].start + step; }
  Index runningAt(Index step) const {
    auto isRunning = [&](auto sequence) { return sequence.length > step; };
    return std::partition_point(sequences_.begin(), sequences_.end(), isRunning) - sequences_.begin();
  }

 private:
  struct Sequence {
    int32_t start, length;
  };
  std::vector<Sequence> sequences_;
};

// Where one layer reads and writes.
struct LayerView {
  Index inputWidth, stateStride;
  Matrix input;
  float *states, *gates;

  LayerView(const Gru& gru, Index layer)
      : inputWidth(layer ? gru.hidden : gru.inputWidth),
        stateStride(gru.hidden * gru.layers.size()),
        input(layer ? rowMajor(gru.states + (layer - 1) * gru.hidden, stateStride)
                    : rowMajor(gru.input, gru.inputWidth)),
        states(gru.states + layer * gru.hidden),
        gates(gru.gates + layer * gru.rows * 4 * gru.hidden) {}
};

int partsOf(const Gru& gru) {
  double work = 6.0 * gru.rows * gru.hidden * gru.hidden * gru.layers.size();
  // A share of under six sequences cannot fill a tile of the recurrent product.
  return std::min<Index>(partsFor(work), std::max<Index>(1, gru.sequences / 6));
}

const float* packedOnThisThread(Matrix b, Index k, Index n) {
  thread_local Scratch scratch;
  float* packed = scratch.take(packedSize(k, n));
  pack(b, k, n, packed);
  return packed;
}

void forwardLayer(const Gru& gru, Index layer, const Share& share) {
  const Index H = gru.hidden;
  const GruLayer& weights = gru.layers[layer];
  const LayerView view(gru, layer);
  // The input side of all steps at once, into the place where the gates will be.
  multiplyPacked({share.rows, 3 * H, view.inputWidth, view.input.from(share.top, 0),
                  view.gates + share.top * 4 * H, 4 * H, weights.inputBias},
                 packedOnThisThread(rowMajor(weights.inputWeight, view.inputWidth).transposed(),
                                    view.inputWidth, 3 * H));

  thread_local Scratch scratch;
  float* current = scratch.take(share.count() * 4 * H);  // [sequences, H]
  float* hiddenSide = current + share.count() * H;       // [sequences, 3H]
  std::fill_n(current, share.count() * H, 0.f);
  const float* packed = packedOnThisThread(rowMajor(weights.hiddenWeight, H).transposed(), H, 3 * H);
  for (Index step = 0; step < share.steps(); step++) {
    Index running = share.runningAt(step);
    Index depth = step ? H : 0;  // the first state is zero, which leaves the bias
    multiplyPacked({running, 3 * H, depth, rowMajor(current, H), hiddenSide, 3 * H, weights.hiddenBias}, packed);
    for (Index sequence = 0; sequence < running; sequence++) {
      Index row = share.rowOf(sequence, step);
      float *gates = view.gates + row * 4 * H, *h = current + sequence * H;
      float* state = view.states + row * view.stateStride;
      const float* side = hiddenSide + sequence * 3 * H;
      eachVector(0, 2 * H, [=](auto at) { at.put(gates, sigmoid(at.get(gates) + at.get(side))); });
      eachVector(0, H, [=](auto at) {
        Vec hiddenN = at.get(side + 2 * H);
        Vec n = hyperbolicTangent(at.get(gates + 2 * H) + at.get(gates) * hiddenN);
        Vec next = n + at.get(gates + H) * (at.get(h) - n);
        at.put(gates + 2 * H, n);
        at.put(gates + 3 * H, hiddenN);
        at.put(h, next);
        at.put(state, next);
      });
    }
  }
}

// What a layer's backward recurrence leaves for its weight gradients.
struct GateGradients {
  float* inputSide;   // [N, 3H]
  float* hiddenSide;  // [N, 3H]
  float* previous;    // [N, H]: the state that each row started from

  GateGradients(float* memory, const Gru& gru, Index layer)
      : inputSide(memory + layer * gru.rows * 7 * gru.hidden),
        hiddenSide(inputSide + gru.rows * 3 * gru.hidden),
        previous(hiddenSide + gru.rows * 3 * gru.hidden) {}
};

// `fromAbove` [N, H] is the gradient from the next layer, or null. `toBelow` may be the same memory.
void backwardLayer(const Gru& gru, Index layer, const Share& share, const float* statesGradient,
                   const float* fromAbove, const GateGradients& out, float* toBelow) {
  const Index H = gru.hidden;
  const GruLayer& weights = gru.layers[layer];
  const LayerView view(gru, layer);
  thread_local Scratch scratch;
  float* carried = scratch.take(share.count() * 4 * H);  // [sequences, H]
  float* hiddenSide = carried + share.count() * H;       // [sequences, 3H]
  std::fill_n(carried, share.count() * H, 0.f);
  const float* packed = packedOnThisThread(rowMajor(weights.hiddenWeight, H), 3 * H, H);
  for (Index step = share.steps() - 1; step >= 0; step--) {
    Index running = share.runningAt(step);
    for (Index sequence = 0; sequence < running; sequence++) {
      Index row = share.rowOf(sequence, step);
      const float* gates = view.gates + row * 4 * H;
      const float* direct = statesGradient + row * view.stateStride + layer * H;
      const float* above = fromAbove ? fromAbove + row * H : nullptr;
      const float* before = step ? view.states + (row - 1) * view.stateStride : nullptr;
      float *carry = carried + sequence * H, *side = hiddenSide + sequence * 3 * H;
      float *dInput = out.inputSide + row * 3 * H, *previous = out.previous + row * H;
      eachVector(0, H, [=](auto at) {
        Vec r = at.get(gates), z = at.get(gates + H), n = at.get(gates + 2 * H);
        Vec h = before ? at.get(before) : Vec{};
        Vec dh = at.get(direct) + at.get(carry) + (above ? at.get(above) : Vec{});
        Vec dn = dh * (1.f - z) * (1.f - n * n);
        Vec dz = dh * (h - n) * z * (1.f - z);
        Vec dr = dn * at.get(gates + 3 * H) * r * (1.f - r);
        at.put(dInput, dr);
        at.put(dInput + H, dz);
        at.put(dInput + 2 * H, dn);
        at.put(side, dr);
        at.put(side + H, dz);
        at.put(side + 2 * H, dn * r);
        at.put(previous, h);
        at.put(carry, dh * z);
      });
      std::copy_n(side, 3 * H, out.hiddenSide + row * 3 * H);
    }
    if (step) multiplyPacked({running, H, 3 * H, rowMajor(hiddenSide, 3 * H), carried, H, nullptr, true}, packed);
  }
  const Index I = view.inputWidth;
  multiplyPacked({share.rows, I, 3 * H, rowMajor(out.inputSide, 3 * H).from(share.top, 0), toBelow + share.top * I, I},
                 packedOnThisThread(rowMajor(weights.inputWeight, I), 3 * H, I));
}

}  // namespace

void gruForward(const Gru& gru) {
  int parts = partsOf(gru);
  inParts(parts, [&](int part) {
    Share share(gru, part, parts);
    for (size_t layer = 0; layer < gru.layers.size(); layer++) forwardLayer(gru, layer, share);
  });
}

void gruBackward(const Gru& gru, const float* statesGradient, float* inputGradient,
                 const std::vector<GruLayer>& gradients) {
  const Index N = gru.rows, H = gru.hidden, L = gru.layers.size();
  thread_local Scratch scratch;
  float* between = scratch.take(N * H * (1 + 7 * L));  // [N, H], handed from each layer to the one below
  float* gateMemory = between + N * H;
  int parts = partsOf(gru);
  inParts(parts, [&](int part) {
    Share share(gru, part, parts);
    for (Index layer = L - 1; layer >= 0; layer--) {
      backwardLayer(gru, layer, share, statesGradient, layer + 1 < L ? between : nullptr,
                    GateGradients(gateMemory, gru, layer), layer ? between : inputGradient);
    }
  });
  auto weightGradient = [&](const float* gates, Matrix input, Index width, float* weight, float* bias) {
    Product product{3 * H, width, N, rowMajor(gates, 3 * H).transposed(), weight, width};
    product.aRowSums = bias;
    multiply(product, input);
  };
  for (Index layer = 0; layer < L; layer++) {
    const LayerView view(gru, layer);
    const GateGradients gates(gateMemory, gru, layer);
    const GruLayer& out = gradients[layer];
    weightGradient(gates.inputSide, view.input, view.inputWidth, out.inputWeight, out.inputBias);
    weightGradient(gates.hiddenSide, rowMajor(gates.previous, H), H, out.hiddenWeight, out.hiddenBias);
  }
}

}  // namespace millrace
