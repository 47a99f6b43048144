// A thread takes a slice of the batch forward and back, down to the slice's own gradients. So the threads meet once
// in a step, and exchange only weights and gradients, which for a small network are far less than its activations.
#include "gru_classifier.h"

#include "cross_entropy.h"
#include "gru_slice.h"
#include "thread_pool.h"

namespace millrace {
namespace {

// out [m, n] = the transpose of a [rows, m], times b [rows, n].
void weightGradient(Table a, Index m, Table b, Index n, Index rows, float* out) {
  multiplyPanels({m, n, rows, a.matrix().transposed(), out, n}, unpacked(b.data, b.stride));
}

// One thread's packed weights, and the rows of its current slice.
class Pass {
 public:
  Pass(const GruClassifier& network, bool withGradients, Arena& arena)
      : net(network), gru(network.gru), H(gru.hidden), L(gru.layers.size()), W(L * H), F(net.units), C(net.classes) {
    const Matrix first = rowMajor(net.hiddenWeight, W), second = rowMajor(net.outputWeight, F);
    for (Index layer = 0; layer < L; layer++) forwards.emplace_back(gru, layer, arena);
    toHidden = pack(first.transposed(), W, F, arena);
    toLogits = pack(second.transposed(), F, C, arena);
    if (!withGradients) return;
    fromLogits = pack(second, C, F, arena);
    fromHidden = pack(first, F, W, arena);
    for (Index layer = 0; layer < L; layer++) {
      backwards.emplace_back(gru, layer, arena);
      if (layer) inputWeights.push_back(pack(rowMajor(gru.layers[layer].inputWeight, H), 3 * H, H, arena));
    }
  }

  // Leaves the logits' gradient in their place.
  Totals forward(const Slice& slice, Arena& arena) {
    const Index rows = slice.rows;
    const Table input = Table::of(rows, gru.inputWidth, arena);
    states = Table::of(rows, W, arena);
    hidden = Table::of(rows, F, arena);
    logits = Table::of(rows, C, arena);
    slice.gather(gru.input, gru.inputWidth, input);
    layers.clear();
    for (Index layer = 0; layer < L; layer++) {
      const Table below = layer ? layers.back().states : input;
      layers.push_back({below, states.from(0, layer * H), Table::of(rows, 4 * H, arena)});
      forwards[layer].run(slice, layers[layer]);
    }
    multiplyPanels({rows, F, W, states.matrix(), hidden.data, hidden.stride, net.hiddenBias, false, true}, toHidden);
    multiplyPanels({rows, C, F, hidden.matrix(), logits.data, logits.stride, net.outputBias}, toLogits);
    Totals totals;
    for (Index row = 0; row < rows; row++) {
      const Index label = net.labels[slice.batchRows[row]];
      totals.correct += isCorrect(logits.row(row), C, label);
      totals.loss += takeLoss(logits.row(row), C, label, 1);
    }
    return totals;
  }

  // Fills `gradients` [P] from its end, as the parameters are met in reverse.
  void backward(const Slice& slice, Arena& arena, float* gradients) const {
    const Index rows = slice.rows;
    auto before = [end = gradients + Index(net.parameterCount())](Index size) mutable { return end -= size; };
    const Table forHidden = Table::of(rows, F, arena), forStates = Table::of(rows, W, arena);
    sumColumns(logits, rows, C, before(C));
    weightGradient(logits, C, hidden, F, rows, before(C * F));
    multiplyPanels({rows, F, C, logits.matrix(), forHidden.data, forHidden.stride}, fromLogits);
    for (Index row = 0; row < rows; row++) {
      eachVector(0, F, [slope = forHidden.row(row), unit = hidden.row(row)](auto at) {
        at.put(slope, at.get(unit) > 0.f ? at.get(slope) : Vec{});
      });
    }
    sumColumns(forHidden, rows, F, before(F));
    weightGradient(forHidden, F, states, W, rows, before(F * W));
    multiplyPanels({rows, W, F, forHidden.matrix(), forStates.data, forStates.stride}, fromHidden);

    for (Index layer = L - 1; layer >= 0; layer--) {
      const Index width = gru.widthInto(layer), later = slice.start(1);
      const Table gates = layers[layer].gates, own = forStates.from(0, layer * H);
      float *hiddenBias = before(3 * H), *inputBias = before(3 * H), *hiddenWeight = before(3 * H * H);
      const GruLayer out{before(3 * H * width), hiddenWeight, inputBias, hiddenBias};
      backwards[layer].run(slice, layers[layer], own);
      // The first step's rows started from zero, and add nothing.
      weightGradient(gates.from(later, H), 3 * H, own.from(later), H, rows - later, out.hiddenWeight);
      eachInputGate(H, [&](Index column, Index row, Index count) {
        weightGradient(gates.from(0, column), count, layers[layer].input, width, rows, out.inputWeight + row * width);
      });
      biasGradients(gates, rows, H, out);
      if (layer) addInputGradient(gates, rows, H, inputWeights[layer - 1], H, forStates.from(0, (layer - 1) * H));
    }
  }

 private:
  const GruClassifier& net;
  const Gru& gru;
  const Index H, L, W, F, C;
  std::vector<LayerForward> forwards;
  std::vector<LayerBackward> backwards;
  std::vector<Panels> inputWeights;  // of the layers above the first
  Panels toHidden{}, toLogits{}, fromLogits{}, fromHidden{};
  std::vector<LayerRows> layers;
  Table states{}, hidden{}, logits{};
};

}  // namespace

double GruClassifier::parameterCount() const {
  double count = (double(gru.layers.size()) * gru.hidden + 1) * units + (units + 1.0) * classes;
  for (size_t layer = 0; layer < gru.layers.size(); layer++) {
    count += 3.0 * gru.hidden * (gru.widthInto(layer) + gru.hidden + 2);
  }
  return count;
}

Totals gruClassifier(const GruClassifier& network, float* gradients) {
  const Index count = sliceCount(network.gru.rows), size = network.parameterCount();
  std::vector<Totals> bySlice(count);
  inTasks(count, double(size) * network.gru.rows / count, [&](Index index, auto next) {
    thread_local Arena packed, rows;
    Pass pass(network, gradients != nullptr, packed.restart());
    for (; index >= 0; index = next()) {
      const Slice slice(network.gru, index, count);
      bySlice[index] = pass.forward(slice, rows.restart());
      if (gradients) pass.backward(slice, rows, gradients + index * size);
    }
  });
  Totals all;
  for (const Totals& slice : bySlice) all.loss += slice.loss, all.correct += slice.correct;
  return all;
}

}  // namespace millrace
