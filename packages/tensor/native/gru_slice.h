// One thread's work on a GRU: a slice of whole sequences, a layer at a time. Its rows are ordered by step and then by
// sequence, longest first, so the rows of a step follow on from the leading rows of the step before.
#pragma once

#include "gru.h"
#include "panels.h"

namespace millrace {

// How many slices a batch has. It depends on the batch alone, so that threads change no sum.
Index sliceCount(Index rows);

// Row-major scratch memory. Rows lie an odd number of cache lines apart, so that a column crowds no cache set.
struct Table {
  float* data;
  Index stride;

  static Index strideFor(Index width) { return (divideUp(width, kLine) | 1) * kLine; }
  // With a spare line: a product reads whole vectors, also of a part that starts inside one.
  static Table of(Index rows, Index width, Arena& arena) {
    return {arena.take(rows * strideFor(width) + kLine), strideFor(width)};
  }

  float* row(Index at) const { return data + at * stride; }
  Table from(Index top, Index left = 0) const { return {row(top) + left, stride}; }
  Matrix matrix() const { return rowMajor(data, stride); }
};

// sums[width], over the table's first rows.
void sumColumns(Table table, Index rows, Index width, float* sums);

class Slice {
 public:
  Index top, rows;
  std::vector<int32_t> batchRows;  // where each of its rows lies in the batch

  Slice(const Gru& gru, Index index, Index count);

  Index steps() const { return stepStarts_.size() - 1; }
  Index start(Index step) const { return stepStarts_[std::min(step, steps())]; }
  Index running(Index step) const { return start(step + 1) - start(step); }

  // Between the batch's order and its own. `gather` fills the last vector of a row with zeros.
  void gather(const float* batch, Index width, Table own) const;
  void scatter(Table own, Index width, float* batch) const;

 private:
  std::vector<int32_t> stepStarts_;
};

// A layer's rows. The gates [rows, 4H] are n, r, z and the hidden side of n, so that what the input feeds and what
// the state feeds each lie together.
struct LayerRows {
  Table input, states, gates;

  LayerRows from(Index top) const { return {input.from(top), states.from(top), gates.from(top)}; }
};

// Calls body(first column of the gates, first row of the input weights, count) for n, and for r and z.
template <class Body>
void eachInputGate(Index hidden, Body body) {
  body(0, 2 * hidden, hidden);
  body(hidden, 0, 2 * hidden);
}

// Packs a layer's weights on the calling thread.
class LayerForward {
 public:
  LayerForward(const Gru& gru, Index layer, Arena& arena);
  void run(const Slice& slice, const LayerRows& rows) const;

 private:
  Index hidden_, inputWidth_;
  Panels inputWeights_[2], hiddenWeight_;
  float* biases_;  // [4H]
};

class LayerBackward {
 public:
  LayerBackward(const Gru& gru, Index layer, Arena& arena);

  // Turns the gates into the gradients of their sums. `gradient` [rows, H] comes as the states' gradient and leaves as
  // the state that each row started from: with the input, that is all that the weights' gradients need.
  void run(const Slice& slice, const LayerRows& rows, Table gradient) const;

 private:
  Index hidden_;
  Panels hiddenWeight_;
};

// After the backward pass: adds to the gradient of the layer's input, from the input weights packed as [3H, width].
void addInputGradient(Table gates, Index rows, Index hidden, Panels inputWeight, Index width, Table gradient);

void biasGradients(Table gates, Index rows, Index hidden, const GruLayer& out);

}  // namespace millrace
