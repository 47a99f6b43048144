// Called from src/backends/cpu/kernels.
#include <algorithm>

#include "elementwise.h"
#include "exports.h"
#include "gru_classifier.h"
#include "gru_slice.h"

namespace millrace {
namespace {

std::vector<GruLayer> readGruLayers(Arguments& in, const Gru& gru, Index count) {
  std::vector<GruLayer> layers;
  for (Index layer = 0, gates = 3 * gru.hidden; layer < count; layer++) {
    layers.push_back(
        {in.floats(gates, gru.widthInto(layer)), in.floats(gates, gru.hidden), in.floats(gates), in.floats(gates)});
  }
  return layers;
}

Gru readGru(Arguments& in) {
  Gru gru{in.size(), in.size(), in.size(), in.size(), nullptr, nullptr, {}};
  Index layers = in.size();
  const int32_t* offsets = gru.offsets = in.integers(gru.sequences + 1);
  in.require(offsets[0] == 0 && offsets[gru.sequences] == gru.rows &&
                 std::is_sorted(offsets, offsets + gru.sequences + 1),
             "must rise from 0 to the number of rows");
  gru.input = in.floats(gru.rows, gru.inputWidth);
  gru.layers = readGruLayers(in, gru, layers);
  return gru;
}

double callGruForward(Arguments& in) {
  Gru gru = readGru(in);
  const Index width = gru.layers.size() * gru.hidden;
  float* states = in.floats(gru.rows, width);
  gruForward(gru, states, in.floats(5.0 * gru.rows, width));
  return 0;
}

double callGruBackward(Arguments& in) {
  Gru gru = readGru(in);
  const Index width = gru.layers.size() * gru.hidden;
  float *kept = in.floats(5.0 * gru.rows, width), *statesGradient = in.floats(gru.rows, width);
  float* inputGradient = in.floats(gru.rows, gru.inputWidth);
  gruBackward(gru, kept, statesGradient, inputGradient, readGruLayers(in, gru, gru.layers.size()));
  return 0;
}

double callGruSlices(Arguments& in) { return sliceCount(in.size()); }

double callGruClassifier(Arguments& in) {
  Gru gru = readGru(in);
  const Index rows = gru.rows, width = gru.layers.size() * gru.hidden, units = in.size(), classes = in.size();
  const GruClassifier network{std::move(gru),  units,                     classes,            in.floats(units, width),
                              in.floats(units), in.floats(classes, units), in.floats(classes), in.integers(rows)};
  float* correct = in.floats(1);
  const Totals totals = gruClassifier(network, in.floatsOrNull(sliceCount(rows) * network.parameterCount()));
  *correct = totals.correct;
  return totals.loss;
}

// Sums the slices' gradients [rows, width] into the arrays that follow, which divide the columns among them.
double callSumSlices(Arguments& in) {
  const Index rows = in.size(), width = in.size();
  const float *table = in.floats(rows, width), factor = in.real();
  std::vector<ColumnSums> parts;
  for (Index column = 0; column < width; column += parts.back().count) {
    const Array sums = in.anyArray(0);
    in.require(sums.type == Array::kFloat && column + sums.length <= width, "does not fit the table");
    parts.push_back({column, sums.length, static_cast<float*>(sums.data)});
  }
  sumRows(table, rows, width, factor, parts);
  return 0;
}

const Exports exports{
    {"gruForward", callGruForward},       {"gruBackward", callGruBackward}, {"gruSlices", callGruSlices},
    {"gruClassifier", callGruClassifier}, {"sumSlices", callSumSlices},
};

}  // namespace
}  // namespace millrace
