// Makes a handler for a whole warp out of a function of one thread's values, in a loop that the compiler
// vectorises. The function's signature gives the operands' types: `bool` is a predicate.
#pragma once

#include <type_traits>
#include <utility>

#include "decoder.h"
#include "warp.h"

namespace standin {

template <class T>
using Stored = std::conditional_t<sizeof(T) < 4, u32, T>;

template <class T>
struct Reader {
  const Stored<T>* values;
  Reader(const Warp& warp, u16 operand) : values(warp.row<Stored<T>>(operand)) {}
  T operator[](int lane) const { return T(values[lane]); }
};

template <>
struct Reader<bool> {
  Lanes values;
  Reader(const Warp& warp, u16 operand) : values(warp.predicate(operand)) {}
  bool operator[](int lane) const { return values & kLaneBit[lane]; }
};

template <class T>
constexpr Type typeOf() {
  if (std::is_same_v<T, bool>) return kPredicate;
  return {std::is_floating_point_v<T> ? Type::Float : Type::Bits, 8 * sizeof(T)};
}

template <class Pointer>
struct Signature;

template <class Result, class... Sources>
struct Signature<Result (*)(Sources...)> {
  using Positions = std::index_sequence_for<Sources...>;

  template <class Function, size_t... Position>
  [[gnu::always_inline]] static void run(Function function, const Instruction& in, Warp& warp, Lanes lanes,
                                         std::index_sequence<Position...>) {
    [&](Reader<Sources>... sources) {
      if constexpr (std::is_same_v<Result, bool>) {
        warp.setPredicate(in.operands[0], lanesWhere([&](int lane) { return function(sources[lane]...); }), lanes);
      } else {
        alignas(64) Stored<Result> results[32];
        for (int lane = 0; lane < 32; lane++) results[lane] = function(sources[lane]...);
        warp.setRow(in.operands[0], results, lanes);
      }
    }(Reader<Sources>(warp, in.operands[Position + 1])...);
  }

  static std::vector<Slot> slots(Decoder& decoder) {
    decoder.expectOperands(1 + sizeof...(Sources));
    size_t position = 0;
    return {decoder.result(0, typeOf<Result>()), decoder.source(++position, typeOf<Sources>())...};
  }
};

template <auto Function>
[[gnu::flatten]] void lanewise(const Instruction& in, Warp& warp, Lanes lanes) {
  using Of = Signature<decltype(Function)>;
  Of::run([](auto... values) { return Function(values...); }, in, warp, lanes, typename Of::Positions());
}

// For an instruction whose operands are the function's result and arguments, in order. Always true.
template <auto Function>
bool emitLanewise(Decoder& decoder) {
  decoder.emit(lanewise<Function>, Signature<decltype(Function)>::slots(decoder));
  return true;
}

// Calls `body` with a zero of the C++ type that matches an integer type.
template <class Body>
bool withInteger(Decoder& decoder, Type type, Body body) {
  if (!type.isInteger() || type.bits == 8) decoder.refuse();
  if (type.kind == Type::Signed) return type.bits == 16 ? body(i16()) : type.bits == 32 ? body(i32()) : body(i64());
  return type.bits == 16 ? body(u16()) : type.bits == 32 ? body(u32()) : body(u64());
}

inline bool isOneOf(Text word, std::initializer_list<Text> words) {
  for (Text candidate : words) {
    if (word == candidate) return true;
  }
  return false;
}

}  // namespace standin
