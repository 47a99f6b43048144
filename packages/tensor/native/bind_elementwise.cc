// Called from src/backends/cpu/kernels.
#include "elementwise.h"
#include "exports.h"

namespace millrace {
namespace {

double callDropout(Arguments& in) {
  Index count = in.size();
  Dropout rule{in.real(), in.word()};
  float* input = in.floats(count);
  dropOut(rule, input, in.floats(count), count);
  return 0;
}

const Exports exports{
    {"dropout", callDropout},
};

}  // namespace
}  // namespace millrace
