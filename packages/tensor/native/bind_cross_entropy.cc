// Called from src/backends/cpu/kernels.
#include "cross_entropy.h"
#include "exports.h"

namespace millrace {
namespace {

Classified readClassified(Arguments& in) {
  Index rows = in.size(), classes = in.size();
  return {rows, classes, in.floats(rows, classes), in.integers(rows)};
}

double callCrossEntropy(Arguments& in) {
  Classified batch = readClassified(in);
  return crossEntropy(batch, in.floats(batch.rows));
}

double callCrossEntropyBackward(Arguments& in) {
  Classified batch = readClassified(in);
  float *logSums = in.floats(batch.rows), scale = in.real();
  crossEntropyBackward(batch, logSums, scale, in.floats(batch.rows, batch.classes));
  return 0;
}

double callCountCorrect(Arguments& in) { return countCorrect(readClassified(in)); }

const Exports exports{
    {"crossEntropy", callCrossEntropy},
    {"crossEntropyBackward", callCrossEntropyBackward},
    {"countCorrect", callCountCorrect},
};

}  // namespace
}  // namespace millrace
