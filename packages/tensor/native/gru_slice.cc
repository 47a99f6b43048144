#include "gru_slice.h"

#include <algorithm>

namespace millrace {

Index sliceCount(Index rows) {
  // About a dozen games fill two tiles of the recurrent product. A power of two divides evenly among threads.
  constexpr Index kMostRows = 180, kMostSlices = 32;
  Index count = 1;
  while (count < kMostSlices && rows > count * kMostRows) count *= 2;
  return count;
}

void sumColumns(Table table, Index rows, Index width, float* sums) {
  std::fill_n(sums, width, 0.f);
  Index row = 0;
  for (; row + 4 <= rows; row += 4) {
    const float *a = table.row(row), *b = table.row(row + 1), *c = table.row(row + 2), *d = table.row(row + 3);
    eachVector(0, width, [=](auto at) {
      at.put(sums, at.get(sums) + ((at.get(a) + at.get(b)) + (at.get(c) + at.get(d))));
    });
  }
  for (; row < rows; row++) eachVector(0, width, [=](auto at) { at.put(sums, at.get(sums) + at.get(table.row(row))); });
}

Slice::Slice(const Gru& gru, Index index, Index count) {
  auto boundary = [&](Index at) {
    const Index target = gru.rows * at / count;
    const int32_t* after = std::lower_bound(gru.offsets, gru.offsets + gru.sequences, target);
    return after > gru.offsets && target - after[-1] < *after - target ? after - 1 : after;
  };
  const int32_t *begin = boundary(index), *end = boundary(index + 1);
  top = *begin;
  rows = *end - top;
  std::vector<std::pair<int32_t, int32_t>> sequences;  // minus the length, and the first row
  sequences.reserve(end - begin);
  for (const int32_t* at = begin; at < end; at++) sequences.push_back({at[0] - at[1], at[0]});
  std::sort(sequences.begin(), sequences.end());
  batchRows.reserve(rows);
  stepStarts_.push_back(0);
  for (int32_t step = 0; Index(batchRows.size()) < rows; step++) {
    for (auto at = sequences.begin(); at < sequences.end() && step < -at->first; at++) {
      batchRows.push_back(at->second + step);
    }
    stepStarts_.push_back(batchRows.size());
  }
}

void Slice::gather(const float* batch, Index width, Table own) const {
  for (Index row = 0; row < rows; row++) {
    eachVector(0, width, [&](auto at) { store(own.row(row) + at.at, at.get(batch + batchRows[row] * width)); });
  }
}

void Slice::scatter(Table own, Index width, float* batch) const {
  for (Index row = 0; row < rows; row++) std::copy_n(own.row(row), width, batch + batchRows[row] * width);
}

LayerForward::LayerForward(const Gru& gru, Index layer, Arena& arena)
    : hidden_(gru.hidden), inputWidth_(gru.widthInto(layer)), biases_(arena.take(4 * gru.hidden)) {
  const Index H = hidden_;
  const GruLayer& weights = gru.layers[layer];
  eachInputGate(H, [&](Index column, Index row, Index count) {
    const Matrix part = rowMajor(weights.inputWeight, inputWidth_).from(row, 0);
    inputWeights_[column > 0] = pack(part.transposed(), inputWidth_, count, arena);
    std::copy_n(weights.inputBias + row, count, biases_ + column);
  });
  hiddenWeight_ = pack(rowMajor(weights.hiddenWeight, H).transposed(), H, 3 * H, arena);
  for (Index i = 0; i < 2 * H; i++) biases_[H + i] += weights.hiddenBias[i];
  std::copy_n(weights.hiddenBias + 2 * H, H, biases_ + 3 * H);
}

void LayerForward::run(const Slice& slice, const LayerRows& rows) const {
  const Index H = hidden_;
  const Table gates = rows.gates, states = rows.states;
  eachInputGate(H, [&](Index column, Index, Index count) {
    const Matrix input = rows.input.matrix();
    multiplyPanels({slice.rows, count, inputWidth_, input, gates.data + column, gates.stride, biases_ + column},
                   inputWeights_[column > 0]);
  });
  for (Index step = 0; step < slice.steps(); step++) {
    const Index running = slice.running(step);
    const Table here = gates.from(slice.start(step)), next = states.from(slice.start(step));
    const Table before = states.from(step ? slice.start(step - 1) : 0);
    for (Index row = 0; row < running; row++) {
      eachVector(3 * H, 4 * H, [=, to = here.row(row), from = biases_](auto at) { at.put(to, at.get(from)); });
    }
    // The first state is zero.
    const Product fromState{running, 3 * H, H, before.matrix(), here.data + H, here.stride, nullptr, true};
    if (step) multiplyPanels(fromState, hiddenWeight_);
    for (Index row = 0; row < running; row++) {
      eachVector(H, 3 * H, [g = here.row(row)](auto at) { at.put(g, sigmoid(at.get(g))); });
    }
    for (Index row = 0; row < running; row++) {
      eachVector(0, H, [=, g = here.row(row), h = before.row(row), out = next.row(row)](auto at) {
        const Vec n = hyperbolicTangent(at.get(g) + at.get(g + H) * at.get(g + 3 * H));
        at.put(g, n);
        at.put(out, n + at.get(g + 2 * H) * ((step ? at.get(h) : Vec{}) - n));
      });
    }
  }
}

LayerBackward::LayerBackward(const Gru& gru, Index layer, Arena& arena)
    : hidden_(gru.hidden),
      hiddenWeight_(pack(rowMajor(gru.layers[layer].hiddenWeight, hidden_), 3 * hidden_, hidden_, arena)) {}

void LayerBackward::run(const Slice& slice, const LayerRows& rows, Table gradient) const {
  const Index H = hidden_;
  for (Index step = slice.steps() - 1; step >= 0; step--) {
    const Index running = slice.running(step), earlier = step ? slice.start(step - 1) : 0;
    const Table here = rows.gates.from(slice.start(step)), own = gradient.from(slice.start(step));
    const Table before = rows.states.from(earlier), carried = gradient.from(earlier);
    for (Index row = 0; row < running; row++) {
      float *g = here.row(row), *slot = own.row(row), *carry = carried.row(row);
      eachVector(0, H, [=, state = before.row(row)](auto at) {
        const Vec n = at.get(g), r = at.get(g + H), z = at.get(g + 2 * H), hiddenN = at.get(g + 3 * H);
        const Vec h = step ? at.get(state) : Vec{}, dh = at.get(slot), dn = dh * (1.f - z) * (1.f - n * n);
        if (step) at.put(carry, at.get(carry) + dh * z);
        at.put(g, dn);
        at.put(g + H, dn * hiddenN * r * (1.f - r));
        at.put(g + 2 * H, dh * (h - n) * z * (1.f - z));
        at.put(g + 3 * H, dn * r);
        at.put(slot, h);
      });
    }
    const Product toState{running, H, 3 * H, here.from(0, H).matrix(), carried.data, carried.stride, nullptr, true};
    if (step) multiplyPanels(toState, hiddenWeight_);
  }
}

void addInputGradient(Table gates, Index rows, Index hidden, Panels inputWeight, Index width, Table gradient) {
  eachInputGate(hidden, [&](Index column, Index row, Index count) {
    multiplyPanels({rows, width, count, gates.from(0, column).matrix(), gradient.data, gradient.stride, nullptr, true},
                   inputWeight.fromRow(row));
  });
}

void biasGradients(Table gates, Index rows, Index hidden, const GruLayer& out) {
  sumColumns(gates.from(0, hidden), rows, 3 * hidden, out.hiddenBias);
  sumColumns(gates, rows, hidden, out.inputBias + 2 * hidden);
  std::copy_n(out.hiddenBias, 2 * hidden, out.inputBias);
}

}  // namespace millrace
