// Floating-point arithmetic. The approximate instructions give the C library's answers, which are closer than
// a card's.
#include "floating.h"

namespace standin {
namespace {

template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T multiply(T a, T b) {
  return a * b;
}
template <class T>
T divide(T a, T b) {
  return a / b;
}
template <class T>
T multiplyAdd(T a, T b, T c) {
  return std::fma(a, b, c);
}
template <class T>
T negate(T a) {
  return -a;
}
template <class T>
T absolute(T a) {
  return std::abs(a);
}
template <class T>
T copySign(T sign, T size) {
  return std::copysign(size, sign);
}
template <class T>
T reciprocal(T a) {
  return 1 / a;
}
template <class T>
T squareRoot(T a) {
  return std::sqrt(a);
}
template <class T>
T reciprocalRoot(T a) {
  return 1 / std::sqrt(a);
}
template <class T>
bool hasMinusSign(T a) {
  return std::copysign(T(1), a) < 0;
}

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T least(T a, T b) {
  return (a < b) | (b != b) | ((a == b) & hasMinusSign(a)) ? a : b;
}
template <class T>
T greatest(T a, T b) {
  return (a > b) | (b != b) | ((a == b) & hasMinusSign(b)) ? a : b;
}

// A card multiplies by the reciprocal, which is 0 for a divisor past 2^126.
float divideQuickly(float a, float b) { return std::abs(b) > 0x1p126f ? a * std::copysign(0.f, b) : a / b; }
float powerOfTwo(float a) { return std::exp2(a); }
float logarithm(float a) { return std::log2(a); }
float sine(float a) { return std::sin(a); }
float cosine(float a) { return std::cos(a); }
float hyperbolicTangent(float a) { return std::tanh(a); }

// Kept out of line, so that the compiler cannot move arithmetic past a change of rounding.
template <auto Function>
[[gnu::noinline, gnu::flatten]] void flushedAndSaturated(const Instruction& in, Warp& warp, Lanes lanes) {
  using Of = Signature<decltype(Function)>;
  auto flush = [flushes = in.flushes](auto value) { return flushes ? flushSubnormal(value) : value; };
  auto compute = [flush, saturates = in.saturates](auto... values) {
    auto result = flush(Function(flush(values)...));
    return saturates ? saturate(result) : result;
  };
  Of::run(compute, in, warp, lanes, typename Of::Positions());
}

template <auto Function>
void withModifiers(const Instruction& in, Warp& warp, Lanes lanes) {
  RoundingScope rounding(in.mode);
  flushedAndSaturated<Function>(in, warp, lanes);
}

template <auto Function>
bool emitFloating(Decoder& decoder) {
  int rounding = std::max(0, decoder.takeOneOf({"rn", "rz", "rm", "rp"}));
  bool flushes = decoder.take("ftz"), saturates = decoder.take("sat");
  Instruction& in = decoder.emit(rounding || flushes || saturates ? withModifiers<Function> : lanewise<Function>,
                                 Signature<decltype(Function)>::slots(decoder));
  in.mode = rounding;
  in.flushes = flushes;
  in.saturates = saturates;
  return true;
}

template <class T>
bool decodeTyped(Decoder& decoder) {
  Text opcode = decoder.opcode();
  if (opcode == "fma" || opcode == "mad") return emitFloating<multiplyAdd<T>>(decoder);
  if (opcode == "add") return emitFloating<add<T>>(decoder);
  if (opcode == "sub") return emitFloating<subtract<T>>(decoder);
  if (opcode == "mul") return emitFloating<multiply<T>>(decoder);
  if (opcode == "neg") return emitFloating<negate<T>>(decoder);
  if (opcode == "abs") return emitFloating<absolute<T>>(decoder);
  if (opcode == "min") return emitFloating<least<T>>(decoder);
  if (opcode == "max") return emitFloating<greatest<T>>(decoder);
  if (opcode == "copysign") return emitLanewise<copySign<T>>(decoder);
  bool isApproximate = decoder.take("approx");
  if (isApproximate && sizeof(T) == 4) {
    if (opcode == "div") return emitFloating<divideQuickly>(decoder);
    if (opcode == "ex2") return emitFloating<powerOfTwo>(decoder);
    if (opcode == "lg2") return emitFloating<logarithm>(decoder);
    if (opcode == "sin") return emitFloating<sine>(decoder);
    if (opcode == "cos") return emitFloating<cosine>(decoder);
    if (opcode == "tanh") return decoder.needs(75), emitFloating<hyperbolicTangent>(decoder);
  }
  if (opcode == "div") return decoder.take("full"), emitFloating<divide<T>>(decoder);
  if (opcode == "rcp") return emitFloating<reciprocal<T>>(decoder);
  if (opcode == "sqrt") return emitFloating<squareRoot<T>>(decoder);
  if (opcode == "rsqrt") return emitFloating<reciprocalRoot<T>>(decoder);
  decoder.refuse();
}

}  // namespace

bool decodeFloating(Decoder& decoder) {
  if (!isOneOf(decoder.opcode(), {"fma", "mad", "add", "sub", "mul", "neg", "abs", "min", "max", "copysign", "div",
                                  "ex2", "lg2", "sin", "cos", "tanh", "rcp", "sqrt", "rsqrt"})) {
    return false;
  }
  return decoder.take("f32") ? decodeTyped<float>(decoder) : decoder.take("f64") && decodeTyped<double>(decoder);
}

}  // namespace standin
