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
  Update update = readUpdate(in);
  adamUpdate(update, {in.floats(update.count), in.floats(update.count), in.floatsOrNull(update.count), in.real(),
                      in.real(), in.real(), in.real(), in.real()});
  return 0;
}

double callSgdUpdate(Arguments& in) {
  Update update = readUpdate(in);
  sgdUpdate(update, {in.floatsOrNull(update.count), in.real(), in.real(), in.flag()});
  return 0;
}

const Exports exports{
    {"sumOfSquares", callSumOfSquares},
    {"adamUpdate", callAdamUpdate},
    {"sgdUpdate", callSgdUpdate},
};

}  // namespace
}  // namespace millrace
