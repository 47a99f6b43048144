// The addon's functions, as src/native/addon.ts declares them. Each returns a number, 0 if it has no result.
// Braced lists are evaluated from left to right, which the order of the arguments relies on.
#include "arguments.h"
#include "cross_entropy.h"
#include "elementwise.h"
#include "gru.h"
#include "matmul.h"
#include "thread_pool.h"
#include "update.h"

namespace millrace {
namespace {

double hasAvx2(Arguments&) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#else
  return 0;
#endif
}

double callSetThreads(Arguments& in) {
  setThreadCount(in.size());
  return 0;
}

Matrix readMatrix(Arguments& in, Index rows, Index columns) {
  const float* data = in.floats(rows, columns);
  return in.flag() ? rowMajor(data, rows).transposed() : rowMajor(data, columns);
}

double callMatMul(Arguments& in) {
  Index m = in.size(), n = in.size(), k = in.size();
  Matrix a = readMatrix(in, m, k), b = readMatrix(in, k, n);
  multiply({m, n, k, a, in.floats(m, n), n, in.floatsOrNull(n), false, in.flag(), in.floatsOrNull(m)}, b);
  return 0;
}

double callAdd(Arguments& in) {
  Index count = in.size();
  float *a = in.floats(count), *b = in.floats(count);
  add(a, b, in.floats(count), count);
  return 0;
}

double callReluBackward(Arguments& in) {
  Index count = in.size();
  float *gradient = in.floats(count), *output = in.floats(count);
  reluBackward(gradient, output, in.floats(count), count);
  return 0;
}

double callSumOfSquares(Arguments& in) {
  Index count = in.size();
  return sumOfSquares(in.floats(count), count);
}

std::vector<GruLayer> readGruLayers(Arguments& in, const Gru& gru, Index count) {
  std::vector<GruLayer> layers;
  for (Index layer = 0, gates = 3 * gru.hidden; layer < count; layer++) {
    layers.push_back({in.floats(gates, layer ? gru.hidden : gru.inputWidth), in.floats(gates, gru.hidden),
                      in.floats(gates), in.floats(gates)});
  }
  return layers;
}

Gru readGru(Arguments& in) {
  Gru gru{in.size(), in.size(), in.size(), in.size(), nullptr, nullptr, {}, nullptr, nullptr};
  Index layers = in.size();
  const int32_t* offsets = gru.offsets = in.integers(gru.sequences + 1);
  in.require(offsets[0] == 0 && offsets[gru.sequences] == gru.rows &&
                 std::is_sorted(offsets, offsets + gru.sequences + 1),
             "must rise from 0 to the number of rows");
  gru.input = in.floats(gru.rows, gru.inputWidth);
  gru.states = in.floats(gru.rows, layers * gru.hidden);
  gru.gates = in.floats(4.0 * gru.rows, layers * gru.hidden);
  gru.layers = readGruLayers(in, gru, layers);
  return gru;
}

double callGruForward(Arguments& in) {
  gruForward(readGru(in));
  return 0;
}

double callGruBackward(Arguments& in) {
  Gru gru = readGru(in);
  float* statesGradient = in.floats(gru.rows, gru.layers.size() * gru.hidden);
  float* inputGradient = in.floats(gru.rows, gru.inputWidth);
  gruBackward(gru, statesGradient, inputGradient, readGruLayers(in, gru, gru.layers.size()));
  return 0;
}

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

template <double (*Body)(Arguments&)>
napi_property_descriptor method(const char* name) {
  napi_callback callback = [](napi_env env, napi_callback_info call) {
    napi_value result = nullptr;
    try {
      Arguments in(env, call);
      napi_create_double(env, Body(in), &result);
    } catch (const std::exception& error) {
      napi_throw_range_error(env, nullptr, error.what());
    }
    return result;
  };
  return {name, nullptr, callback, nullptr, nullptr, nullptr, napi_enumerable, nullptr};
}

}  // namespace
}  // namespace millrace

NAPI_MODULE_INIT() {
  using namespace millrace;
  napi_property_descriptor methods[] = {
      method<hasAvx2>("hasAvx2"),
      method<callSetThreads>("setThreads"),
      method<callMatMul>("matMul"),
      method<callAdd>("add"),
      method<callReluBackward>("reluBackward"),
      method<callSumOfSquares>("sumOfSquares"),
      method<callGruForward>("gruForward"),
      method<callGruBackward>("gruBackward"),
      method<callCrossEntropy>("crossEntropy"),
      method<callCrossEntropyBackward>("crossEntropyBackward"),
      method<callCountCorrect>("countCorrect"),
      method<callAdamUpdate>("adamUpdate"),
      method<callSgdUpdate>("sgdUpdate"),
  };
  napi_define_properties(env, exports, std::size(methods), methods);
  return exports;
}
