// Called from src/backends/cpu/kernels.
#include <atomic>

#include "exports.h"
#include "graph_convolution.h"
#include "link_scores.h"
#include "thread_pool.h"

namespace millrace {
namespace {

const int32_t* readIndices(Arguments& in, Index count, Index limit) {
  const int32_t* indices = in.integers(count);
  std::atomic<bool> isOutside{false};
  inRanges(count, 16, 4, [&](Index begin, Index end) {
    uint32_t largest = 0;
    for (Index i = begin; i < end; i++) largest = std::max(largest, uint32_t(indices[i]));
    if (begin < end && largest >= limit) isOutside = true;
  });
  in.require(!isOutside, "has an index out of range");
  return indices;
}

Pattern readPattern(Arguments& in, Index rows, Index columns) {
  const int32_t* offsets = in.integers(rows + 1.0);
  int falls = offsets[0] != 0;
  for (Index row = 0; row < rows; row++) falls |= offsets[row] > offsets[row + 1];
  in.require(!falls, "must rise from 0");
  return {offsets, readIndices(in, offsets[rows], columns)};
}

// Only the patterns that this direction reads are passed, since each is checked in full.
Convolution readConvolution(Arguments& in, bool isBackward) {
  Convolution c{};
  const Index R = c.relations = in.size(), T = c.targets = in.size(), S = c.sources = in.size();
  in.require(R > 0, "must follow at least one relation");
  const Index F = c.inputWidth = in.size();
  c.width = in.size();
  c.dropout = {in.real(), in.word()};
  c.edges = isBackward ? readPattern(in, R * S, T) : readPattern(in, R * T, S);
  c.targetScales = in.floats(R, T);
  c.sourceScales = in.floats(R, S);
  c.weights = in.floats(double(R) * F, c.width);
  c.input = in.floatsOrNull(double(S) * F);
  if (in.flag()) c.features = isBackward ? readPattern(in, F, S) : readPattern(in, S, F);
  in.require(c.input || c.features.offsets || F == S, "must be features, as the weights do not fit an identity");
  return c;
}

double callConvolve(Arguments& in) {
  Convolution c = readConvolution(in, false);
  convolve(c, in.floats(c.targets, c.width));
  return 0;
}

double callConvolveBackward(Arguments& in) {
  Convolution c = readConvolution(in, true);
  float *outputGradient = in.floats(c.targets, c.width);
  float *weightsGradient = in.floats(double(c.relations) * c.inputWidth, c.width);
  convolveBackward(c, outputGradient, weightsGradient, c.input ? in.floats(c.sources, c.inputWidth) : nullptr);
  return 0;
}

double callSumUnitRows(Arguments& in) {
  Index rows = in.size(), width = in.size(), count = in.size();
  bool relu = in.flag();
  std::vector<const float*> groups;
  while (Index(groups.size()) < count) groups.push_back(in.floats(rows, width));
  sumUnitRows(groups.data(), count, rows, width, relu, in.floats(rows, width));
  return 0;
}

double callSumUnitRowsBackward(Arguments& in) {
  Index rows = in.size(), width = in.size();
  float *group = in.floats(rows, width), *output = in.floatsOrNull(double(rows) * width);
  float* outputGradient = in.floats(rows, width);
  sumUnitRowsBackward(group, output, outputGradient, rows, width, in.floats(rows, width));
  return 0;
}

Decoder readDecoder(Arguments& in) {
  Decoder d{};
  const Index E = d.pairs = in.size(), D = d.width = in.size();
  d.rowCount = in.size();
  d.columnCount = in.size();
  d.relationCount = in.size();
  d.matrixCount = in.size();
  in.require(d.matrixCount <= 1 || d.matrixCount == d.relationCount, "must be 0, 1 or the number of relations");
  d.symmetric = in.flag();
  d.relations = readIndices(in, E, d.relationCount);
  d.rows = readIndices(in, E, d.rowCount);
  d.columns = readIndices(in, E, d.columnCount);
  d.rowStates = in.floats(d.rowCount, D);
  d.columnStates = in.floats(d.columnCount, D);
  d.diagonals = in.floatsOrNull(double(d.relationCount) * D);
  d.matrices = in.floatsOrNull(double(d.matrixCount) * D * D);
  in.require(d.matrices || !d.matrixCount, "must be the matrices");
  return d;
}

double callScoreLinks(Arguments& in) {
  Decoder d = readDecoder(in);
  scoreLinks(d, in.floats(d.pairs));
  return 0;
}

double callScoreLinksBackward(Arguments& in) {
  Decoder d = readDecoder(in);
  float* scoresGradient = in.floats(d.pairs);
  scoreLinksBackward(d, scoresGradient,
                     {in.floats(d.rowCount, d.width), in.floats(d.columnCount, d.width),
                      d.diagonals ? in.floats(d.relationCount, d.width) : nullptr,
                      d.matrices ? in.floats(double(d.matrixCount) * d.width, d.width) : nullptr});
  return 0;
}

double callLogisticLinkLoss(Arguments& in) {
  Index count = in.size();
  float *scores = in.floats(count, 2), scale = in.real();
  return logisticLinkLoss(scores, count, scale, in.floats(count, 2));
}

double callHingeLinkLoss(Arguments& in) {
  Index count = in.size();
  float *scores = in.floats(count, 2), margin = in.real(), scale = in.real();
  return hingeLinkLoss(scores, count, margin, scale, in.floats(count, 2));
}

const Exports exports{
    {"graphConvolve", callConvolve},
    {"graphConvolveBackward", callConvolveBackward},
    {"sumUnitRows", callSumUnitRows},
    {"sumUnitRowsBackward", callSumUnitRowsBackward},
    {"scoreLinks", callScoreLinks},
    {"scoreLinksBackward", callScoreLinksBackward},
    {"logisticLinkLoss", callLogisticLinkLoss},
    {"hingeLinkLoss", callHingeLinkLoss},
};

}  // namespace
}  // namespace millrace
