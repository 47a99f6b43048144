// Each thread takes some slices through all steps and layers, so threads never meet inside a recurrence.
#include "gru.h"

#include "gru_slice.h"
#include "thread_pool.h"

namespace millrace {
namespace {

// All the batch's rows, slice after slice. A kept row is a layer's state and then its gates.
LayerRows rowsOf(const Gru& gru, Index layer, Table input, float* kept) {
  auto keptBy = [&](Index at) { return Table{kept + at * gru.rows * 5 * gru.hidden, 5 * gru.hidden}; };
  return {layer ? keptBy(layer - 1) : input, keptBy(layer), keptBy(layer).from(0, gru.hidden)};
}

template <class Body>
void inSlices(const Gru& gru, const Body& body) {
  const Index count = sliceCount(gru.rows);
  const double work = 6.0 * gru.rows * gru.hidden * gru.hidden * gru.layers.size();
  inRanges(count, 1, work / count, [&](Index begin, Index end) {
    std::vector<Slice> slices;
    for (Index index = begin; index < end; index++) slices.emplace_back(gru, index, count);
    thread_local Arena packed;
    if (begin < end) body(slices, packed);
  });
}

}  // namespace

void gruForward(const Gru& gru, float* states, float* kept) {
  const Index H = gru.hidden, L = gru.layers.size();
  thread_local Arena shared;
  const Table input = Table::of(gru.rows, gru.inputWidth, shared.restart());
  inSlices(gru, [&](const std::vector<Slice>& slices, Arena& packed) {
    for (const Slice& slice : slices) slice.gather(gru.input, gru.inputWidth, input.from(slice.top));
    for (Index layer = 0; layer < L; layer++) {
      const LayerForward forward(gru, layer, packed.restart());
      for (const Slice& slice : slices) {
        const LayerRows rows = rowsOf(gru, layer, input, kept).from(slice.top);
        forward.run(slice, rows);
        for (Index row = 0; row < slice.rows; row++) {
          std::copy_n(rows.states.row(row), H, states + (slice.batchRows[row] * L + layer) * H);
        }
      }
    }
  });
}

void gruBackward(const Gru& gru, float* kept, const float* statesGradient, float* inputGradient,
                 const std::vector<GruLayer>& gradients) {
  const Index N = gru.rows, I = gru.inputWidth, H = gru.hidden, L = gru.layers.size();
  thread_local Arena shared;
  shared.restart();
  const Table input = Table::of(N, I, shared), forInput = Table::of(N, I, shared);
  const Table forStates = Table::of(N, L * H, shared);
  inSlices(gru, [&](const std::vector<Slice>& slices, Arena& packed) {
    for (const Slice& slice : slices) {
      slice.gather(gru.input, I, input.from(slice.top));
      slice.gather(statesGradient, L * H, forStates.from(slice.top));
      std::fill_n(forInput.row(slice.top), slice.rows * forInput.stride, 0.f);
    }
    for (Index layer = L - 1; layer >= 0; layer--) {
      const Index width = gru.widthInto(layer);
      const LayerBackward backward(gru, layer, packed.restart());
      const Panels inputWeight = pack(rowMajor(gru.layers[layer].inputWeight, width), 3 * H, width, packed);
      const Table below = layer ? forStates.from(0, (layer - 1) * H) : forInput;
      for (const Slice& slice : slices) {
        const LayerRows rows = rowsOf(gru, layer, input, kept).from(slice.top);
        backward.run(slice, rows, forStates.from(slice.top, layer * H));
        addInputGradient(rows.gates, slice.rows, H, inputWeight, width, below.from(slice.top));
      }
    }
    for (const Slice& slice : slices) slice.scatter(forInput.from(slice.top), I, inputGradient);
  });
  for (Index layer = 0; layer < L; layer++) {
    const LayerRows rows = rowsOf(gru, layer, input, kept);
    const GruLayer& out = gradients[layer];
    const Index width = gru.widthInto(layer);
    auto gatesFrom = [&](Index column) { return rows.gates.from(0, column).matrix().transposed(); };
    eachInputGate(H, [&](Index column, Index row, Index count) {
      multiply({count, width, N, gatesFrom(column), out.inputWeight + row * width, width}, rows.input.matrix());
    });
    multiply({3 * H, H, N, gatesFrom(H), out.hiddenWeight, H}, forStates.from(0, layer * H).matrix());
    biasGradients(rows.gates, N, H, out);
  }
}

}  // namespace millrace
