// Called from src/backends/cpu/kernels.
#include <algorithm>

#include "cached_attention.h"
#include "exports.h"
#include "head_loss.h"
#include "rms_norm.h"
#include "swiglu.h"

namespace millrace {
namespace {

float* readQueries(Arguments& in, const Attention& a) {
  return in.floats(double(a.sequences) * a.queries, double(a.heads) * a.width);
}

float* readKeys(Arguments& in, const Attention& a) {
  return in.floats(double(a.sequences) * a.keys, double(a.keyHeads) * a.width);
}

Attention readSizes(Arguments& in) {
  Attention a{};
  for (Index* size : {&a.sequences, &a.queries, &a.keys, &a.heads, &a.keyHeads, &a.width, &a.window}) *size = in.size();
  in.require(a.queries <= a.keys && a.keyHeads > 0 && a.heads % a.keyHeads == 0 && a.width % 2 == 0 && a.window > 0 &&
                 a.window <= a.keys,
             "ends sizes that do not fit together");
  a.turns = in.floats(a.keys, a.width);
  return a;
}

const int32_t* readPositions(Arguments& in, const Attention& a) {
  const int32_t* positions = in.integers(double(a.sequences) * a.keys);
  for (Index start = 0; start < a.sequences * a.keys; start += a.keys) {
    for (Index t = 0; t < a.keys; t++) {
      in.require(positions[start + t] >= 0 && positions[start + t] <= t, "has a position outside its sequence");
    }
  }
  return positions;
}

Attention readAttention(Arguments& in) {
  Attention a = readSizes(in);
  a.isBf16 = in.flag();
  a.dropout = {in.real(), in.word()};
  if (in.flag()) a.positions = readPositions(in, a);
  a.query = readQueries(in, a);
  a.key = readKeys(in, a);
  a.value = readKeys(in, a);
  a.output = readQueries(in, a);
  a.logSums = in.floats(double(a.sequences) * a.queries, a.heads);
  return a;
}

double callCachedAttention(Arguments& in) {
  Attention a = readSizes(in);
  in.require(a.sequences == 1, "ends sizes of more than one sequence");
  a.query = readQueries(in, a);
  a.key = in.floats(a.queries, double(a.keyHeads) * a.width);
  a.value = in.floats(a.queries, double(a.keyHeads) * a.width);
  a.output = readQueries(in, a);
  a.logSums = in.floats(a.queries, a.heads);
  float* keys = readKeys(in, a);
  cachedAttention(a, keys, readKeys(in, a));
  return 0;
}

double callAttentionForward(Arguments& in) {
  attentionForward(readAttention(in));
  return 0;
}

double callAttentionBackward(Arguments& in) {
  Attention a = readAttention(in);
  attentionBackward(a, {readQueries(in, a), readQueries(in, a), readKeys(in, a), readKeys(in, a)});
  return 0;
}

RmsNorm readRmsNorm(Arguments& in) {
  Index rows = in.size(), width = in.size();
  return {rows, width, in.real(), in.floats(rows, width), in.floats(width)};
}

double callRmsNormForward(Arguments& in) {
  RmsNorm norm = readRmsNorm(in);
  rmsNormForward(norm, in.floats(norm.rows, norm.width));
  return 0;
}

double callRmsNormBackward(Arguments& in) {
  RmsNorm norm = readRmsNorm(in);
  float *outputGradient = in.floats(norm.rows, norm.width), *inputGradient = in.floats(norm.rows, norm.width);
  rmsNormBackward(norm, outputGradient, inputGradient, in.floats(norm.width));
  return 0;
}

Swiglu readSwiglu(Arguments& in) {
  Index count = in.size();
  return {count, in.floats(count), in.floats(count)};
}

double callSwigluForward(Arguments& in) {
  Swiglu unit = readSwiglu(in);
  swigluForward(unit, in.floats(unit.count));
  return 0;
}

double callSwigluBackward(Arguments& in) {
  Swiglu unit = readSwiglu(in);
  float *outputGradient = in.floats(unit.count), *gateGradient = in.floats(unit.count);
  swigluBackward(unit, outputGradient, gateGradient, in.floats(unit.count));
  return 0;
}

double callHeadLoss(Arguments& in) {
  Index rows = in.size(), width = in.size(), classes = in.size(), sliceRows = in.size();
  in.require(sliceRows > 0, "must be at least 1");
  HeadLoss head{rows, width, classes, sliceRows, in.integers(rows), in.floats(rows, width), in.floats(classes, width),
                in.floats(sliceRows, classes), in.real(), in.floatsOrNull(double(rows) * width), nullptr};
  head.weightGradient = in.floatsOrNull(double(classes) * width);
  head.isBf16 = in.flag();
  return headLoss(head);
}

double callFrozenHeadLoss(Arguments& in) {
  Index rows = in.size(), width = in.size(), classes = in.size(), sliceRows = in.size();
  in.require(sliceRows > 0, "must be at least 1");
  const int32_t* labels = in.integers(rows);
  const float* input = in.floats(rows, width);
  const Bf16* packed = in.halves(classes, width);
  HeadLoss head{rows, width, classes, sliceRows, labels, input, nullptr, in.floats(sliceRows, classes), in.real(),
                in.floatsOrNull(double(rows) * width), nullptr, in.flag(), packed};
  const Index rank = in.size();
  if (rank == 0) return headLoss(head);
  head.adapter = {rank, in.floats(rank, width), in.floats(classes, rank), in.floats(sliceRows, rank), nullptr};
  if (head.inputGradient) std::fill_n(head.adapter.downGradient = in.floats(rank, width), rank * width, 0.f);
  return headLoss(head);
}

const Exports exports{
    {"attentionForward", callAttentionForward},
    {"attentionBackward", callAttentionBackward},
    {"cachedAttention", callCachedAttention},
    {"rmsNormForward", callRmsNormForward},
    {"rmsNormBackward", callRmsNormBackward},
    {"swigluForward", callSwigluForward},
    {"swigluBackward", callSwigluBackward},
    {"headLoss", callHeadLoss},
    {"frozenHeadLoss", callFrozenHeadLoss},
};

}  // namespace
}  // namespace millrace
