// Called from src/backends/cpu/kernels.
#include "elementwise.h"
#include "exports.h"
#include "update.h"

namespace millrace {
namespace {

double callSumOfSquares(Arguments& in) {
  Index count = in.size();
  return sumOfSquares(in.floats(count), count);
}

Update readUpdate(Arguments& in) {
  Index count = in.size();
  return {count, in.floats(count), in.floats(count), in.real(), in.real(), in.real(), in.real()};
}

double callAdamUpdate(Arguments& in) {
  std::vector<Adam> parameters;
  for (Index left = in.size(); left > 0; left--) {
    const Update update = readUpdate(in);
    parameters.push_back({update, in.floats(update.count), in.floats(update.count), in.floatsOrNull(update.count),
                          in.real(), in.real(), in.real(), in.real(), in.real()});
  }
  adamUpdate(parameters);
  return 0;
}

double callSgdUpdate(Arguments& in) {
  std::vector<Sgd> parameters;
  for (Index left = in.size(); left > 0; left--) {
    const Update update = readUpdate(in);
    parameters.push_back({update, in.floatsOrNull(update.count), in.real(), in.real(), in.flag()});
  }
  sgdUpdate(parameters);
  return 0;
}

const Exports exports{
    {"sumOfSquares", callSumOfSquares},
    {"adamUpdate", callAdamUpdate},
    {"sgdUpdate", callSgdUpdate},
};

}  // namespace
}  // namespace millrace
