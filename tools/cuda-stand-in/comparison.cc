// Comparisons, selection, and logic on predicates.
#include "floating.h"

namespace standin {
namespace {

// A comparison is the set of outcomes for which it holds.
enum Outcome : u8 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

u8 takeOutcomes(Decoder& decoder) {
  // Each name stands at the position that its outcomes add up to, less one.
  int found =
      decoder.takeOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"});
  if (found >= 0) return found + 1;
  static constexpr u8 unsignedOutcomes[] = {kLess, kLess | kEqual, kGreater, kGreater | kEqual};
  found = decoder.takeOneOf({"lo", "ls", "hi", "hs"});
  if (found < 0) decoder.refuse();
  return unsignedOutcomes[found];
}

template <class T, bool Flushes = false>
[[gnu::flatten]] void compare(const Instruction& in, Warp& warp, Lanes lanes) {
  Reader<T> left(warp, in.operands[1]), right(warp, in.operands[2]);
  auto wanted = [&](Outcome outcome) { return -Lanes((in.mode & outcome) != 0); };
  const Lanes ifLess = wanted(kLess), ifEqual = wanted(kEqual), ifGreater = wanted(kGreater),
              ifUnordered = wanted(kUnordered);
  Lanes holds = 0;
  for (int lane = 0; lane < 32; lane++) {
    T a = left[lane], b = right[lane];
    if constexpr (Flushes) a = flushSubnormal(a), b = flushSubnormal(b);
    holds |= kLaneBit[lane] & (a < b ? ifLess : a == b ? ifEqual : a > b ? ifGreater : ifUnordered);
  }
  warp.setPredicate(in.operands[0], holds, lanes);
}

Handler comparerOf(Decoder& decoder, Type type) {
  if (type.kind == Type::Float)
    return type.bits == 64 ? compare<double> : decoder.take("ftz") ? compare<float, true> : compare<float>;
  Handler handler;
  withInteger(decoder, type, [&](auto zero) { return handler = compare<decltype(zero)>, true; });
  return handler;
}

enum Logic { kAnd, kOr, kXor };

void combine(const Instruction& in, Warp& warp, Lanes lanes) {
  Lanes a = warp.predicate(in.operands[1]), b = warp.predicate(in.operands[2]);
  warp.setPredicate(in.operands[0], in.mode == kAnd ? a & b : in.mode == kOr ? a | b : a ^ b, lanes);
}

Slot negated(Slot predicate) { return {Slot::Predicate, predicate.number ^ 1}; }

template <class T>
T choose(T a, T b, bool takesFirst) {
  return takesFirst ? a : b;
}

// `setp` gives one predicate or a pair; `set` gives a number.
void decodeSet(Decoder& decoder) {
  Type resultType = decoder.opcode() == "set" ? decoder.takeType() : kPredicate, type = decoder.takeType();
  u8 outcomes = takeOutcomes(decoder);
  int logic = decoder.takeOneOf({"and", "or", "xor"});
  bool givesNumber = resultType.kind != Type::Predicate, givesPair = decoder.operand(0).names.size() == 2;
  Slot first = givesNumber ? decoder.newPredicate() : decoder.result(0, kPredicate);
  Slot holds = logic < 0 && !givesPair ? first : decoder.newPredicate();
  decoder.emit(comparerOf(decoder, type), {holds, decoder.source(1, type), decoder.source(2, type)}).mode = outcomes;
  if (holds.number != first.number) {
    // Copied, since it may be one of the results.
    Slot other = decoder.newPredicate(),
         given = logic < 0 ? Slot{Slot::Predicate, kTrue} : decoder.source(3, kPredicate);
    decoder.emit(combine, {other, given, given}).mode = kAnd;
    decoder.emit(combine, {first, holds, other}).mode = std::max(logic, 0);
    if (givesPair)
      decoder.emit(combine, {decoder.result(0, kPredicate, 1), negated(holds), other}).mode = std::max(logic, 0);
  }
  if (givesNumber) {
    u32 yes = resultType.kind == Type::Float ? bitCast<u32>(1.f) : ~0u;
    decoder.emit(lanewise<choose<u32>>, {decoder.result(0, kWord), decoder.constant(yes), decoder.constant(0), first});
  }
}

// The modes are the positions of finite, infinite, number, notanumber, normal and subnormal.
void testClass(const Instruction& in, Warp& warp, Lanes lanes) {
  auto test = [&](int lane) {
    u64 bits = warp.get(in, 1, lane);
    int kind = in.isWide(1) ? std::fpclassify(bitCast<double>(bits)) : std::fpclassify(bitCast<float>(u32(bits)));
    bool answers[] = {kind != FP_INFINITE && kind != FP_NAN, kind == FP_INFINITE, kind != FP_NAN, kind == FP_NAN,
                      kind == FP_NORMAL || kind == FP_ZERO,  kind == FP_SUBNORMAL};
    return answers[in.mode];
  };
  warp.setPredicate(in.operands[0], lanesWhere(test), lanes);
}

void decodeLogic(Decoder& decoder) {
  Text opcode = decoder.opcode();
  Slot a = decoder.source(1, kPredicate);
  if (opcode == "not") a = negated(a);
  Slot b = opcode == "not" || opcode == "mov" ? a : decoder.source(2, kPredicate);
  decoder.emit(combine, {decoder.result(0, kPredicate), a, b}).mode = opcode == "or"    ? kOr
                                                                      : opcode == "xor" ? kXor
                                                                                        : kAnd;
}

}  // namespace

bool decodeComparison(Decoder& decoder) {
  Text opcode = decoder.opcode();
  if (opcode == "setp" || opcode == "set") {
    decodeSet(decoder);
  } else if (opcode == "selp") {
    Type type = decoder.takeType();
    decoder.emit(
        type.bits == 64 ? lanewise<choose<u64>> : lanewise<choose<u32>>,
        {decoder.result(0, type), decoder.source(1, type), decoder.source(2, type), decoder.source(3, kPredicate)});
  } else if (opcode == "testp") {
    int kind = decoder.takeOneOf({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
    if (kind < 0) decoder.refuse();
    decoder.emit(testClass, {decoder.result(0, kPredicate), decoder.source(1, decoder.takeType())}).mode = kind;
  } else if (isOneOf(opcode, {"and", "or", "xor", "not", "mov"}) && decoder.take("pred")) {
    decodeLogic(decoder);
  } else {
    return false;
  }
  return true;
}

}  // namespace standin
