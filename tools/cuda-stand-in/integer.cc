// Integer arithmetic, logic and bit fields.
#include <algorithm>

#include "lanewise.h"

namespace standin {
namespace {

template <class T>
constexpr u32 kBits = 8 * sizeof(T);
template <class T>
using Unsigned = std::make_unsigned_t<T>;
template <class T>
using Wider = std::conditional_t<
    std::is_signed_v<T>, std::conditional_t<sizeof(T) == 2, i32, std::conditional_t<sizeof(T) == 4, i64, __int128>>,
    std::conditional_t<sizeof(T) == 2, u32, std::conditional_t<sizeof(T) == 4, u64, unsigned __int128>>>;

template <class T>
T add(T a, T b) {
  return a + b;
}
template <class T>
T subtract(T a, T b) {
  return a - b;
}
template <class T>
T negate(T a) {
  return -a;
}
template <class T>
T absolute(T a) {
  return a < 0 ? -a : a;
}
template <class T>
T least(T a, T b) {
  return a < b ? a : b;
}
template <class T>
T greatest(T a, T b) {
  return a < b ? b : a;
}
template <class T>
T multiplyLow(T a, T b) {
  return a * b;
}
template <class T>
Wider<T> multiplyWide(T a, T b) {
  return Wider<T>(a) * b;
}
template <class T>
T multiplyHigh(T a, T b) {
  return multiplyWide(a, b) >> kBits<T>;
}
template <class T>
T multiplyLowAdd(T a, T b, T c) {
  return a * b + c;
}
template <class T>
T multiplyHighAdd(T a, T b, T c) {
  return multiplyHigh(a, b) + c;
}
template <class T>
Wider<T> multiplyWideAdd(T a, T b, Wider<T> c) {
  return multiplyWide(a, b) + c;
}

// Lanes that are switched off are computed too, so nothing may trap. Up to 32 bits a double's quotient is
// exact enough.
template <class T>
T divide(T a, T b) {
  if constexpr (sizeof(T) < 8) return b == 0 ? T(-1) : T(i64(double(a) / double(b)));
  else return b == 0 ? T(-1) : std::is_signed_v<T> && b == T(-1) ? -a : a / b;
}
template <class T>
T remainder(T a, T b) {
  return a - divide(a, b) * b;
}

template <class T>
T bitAnd(T a, T b) {
  return a & b;
}
template <class T>
T bitOr(T a, T b) {
  return a | b;
}
template <class T>
T bitXor(T a, T b) {
  return a ^ b;
}
template <class T>
T bitNot(T a) {
  return ~a;
}
template <class T>
T logicalNot(T a) {
  return a == 0;
}
template <class T>
T shiftLeft(T a, u32 count) {
  return T(a << T(count % kBits<T>)) & -T(count < kBits<T>);
}

template <class T>
T shiftRight(T a, u32 count) {
  T shifted = a >> T(least(count, kBits<T> - 1));
  return std::is_signed_v<T> ? shifted : shifted & -T(count < kBits<T>);
}

template <class T>
u32 countOnes(T a) {
  return __builtin_popcountll(Unsigned<T>(a));
}
template <class T>
u32 leadingZeros(T a) {
  return a ? __builtin_clzll(Unsigned<T>(a)) - (64 - kBits<T>) : kBits<T>;
}
template <class T>
u32 highestBit(T a) {
  return kBits<T> - 1 - leadingZeros<T>(a < 0 ? ~a : a);
}
template <class T>
u32 shiftToHighestBit(T a) {
  return highestBit(a) == ~0u ? ~0u : kBits<T> - 1 - highestBit(a);
}

template <class T>
T reverseBits(T a) {
  T reversed = 0;
  for (u32 bit = 0; bit < kBits<T>; bit++) reversed |= (a >> bit & 1) << (kBits<T> - 1 - bit);
  return reversed;
}

template <class T>
T extractField(T a, u32 start, u32 length) {
  start &= 255, length &= 255;
  u32 spare = kBits<T> - least(length, kBits<T>);
  return shiftRight(shiftLeft(shiftRight(a, start), spare), spare);
}

template <class T>
T insertField(T field, T into, u32 start, u32 length) {
  T mask = shiftLeft<T>(~shiftLeft<T>(~T(0), length & 255), start & 255);
  return (into & ~mask) | (shiftLeft(field, start & 255) & mask);
}

u32 permuteBytes(u32 low, u32 high, u32 selectors) {
  u32 result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    u32 byte = (selectors & 4 ? high : low) >> 8 * (selectors & 3) & 255;
    result |= (selectors & 8 ? (byte >> 7) * 255 : byte) << 8 * i;
  }
  return result;
}

template <bool Left, bool Clamps>
u32 funnelShift(u32 low, u32 high, u32 count) {
  u64 both = u64(high) << 32 | low, by = Clamps ? least(count, 32u) : count & 31;
  return Left ? both << by >> 32 : both >> by;
}

u32 lookUpBits(u32 a, u32 b, u32 c, u32 table) {
  u32 result = 0;
  for (int i = 0; i < 8; i++) result |= -(table >> i & 1) & (i & 4 ? a : ~a) & (i & 2 ? b : ~b) & (i & 1 ? c : ~c);
  return result;
}

template <class T>
T low24(T a) {
  return T(a << 8) >> 8;
}
template <class T>
T multiply24(T a, T b) {
  return low24(a) * low24(b);
}
template <class T>
T addDistance(T a, T b, T c) {
  return c + (a < b ? b - a : a - b);
}

enum CarryMode { kTakesCarry = 1, kGivesCarry = 2, kSubtracts = 4, kHigh = 8 };

// Operands: the result, two factors and an addend. Sums and differences have 1 as the second factor.
void withCarry(const Instruction& in, Warp& warp, Lanes lanes) {
  Type bits{Type::Unsigned, in.type.bits};
  forEachLane(lanes, [&](int lane) {
    auto widened = [&](int position) {
      u64 value = extend(warp.get(in, position, lane), in.type);
      return in.type.kind == Type::Signed ? __int128(i64(value)) : __int128(value);
    };
    __int128 term = extend(widened(1) * widened(2) >> (in.mode & kHigh ? bits.bits : 0), bits);
    __int128 other = __int128(warp.get(in, 3, lane)) + (in.mode & kTakesCarry && warp.carry >> lane & 1);
    __int128 total = in.mode & kSubtracts ? term - other : term + other;
    warp.set(in, 0, lane, total);
    if (in.mode & kGivesCarry) warp.carry = (warp.carry & ~kLaneBit[lane]) | u32(total >> bits.bits & 1) << lane;
  });
}

bool decodeWithCarry(Decoder& decoder, Type type, bool givesCarry) {
  Text base = decoder.opcode().substr(0, 3);
  if (!isOneOf(base, {"add", "sub", "mad"}) || type.bits < 32) decoder.refuse();
  bool multiplies = base == "mad", isHigh = multiplies && decoder.takeOneOf({"lo", "hi"}) == 1;
  Instruction& in =
      decoder.emit(withCarry, {decoder.result(0, type), decoder.source(1, type),
                               multiplies ? decoder.source(2, type) : decoder.constant(1, type.bits == 64),
                               decoder.source(2 + multiplies, type)});
  in.type = type;
  in.mode = (base != decoder.opcode()) * kTakesCarry | givesCarry * kGivesCarry | (base == "sub") * kSubtracts |
            isHigh * kHigh;
  return true;
}

// Operations whose bits do not depend on the sign.
template <class T>
bool decodeSignless(Decoder& decoder) {
  Text opcode = decoder.opcode();
  if (opcode == "add") return emitLanewise<add<T>>(decoder);
  if (opcode == "sub") return emitLanewise<subtract<T>>(decoder);
  if (opcode == "neg") return emitLanewise<negate<T>>(decoder);
  if (opcode == "mul" && decoder.take("lo")) return emitLanewise<multiplyLow<T>>(decoder);
  if (opcode == "mad" && decoder.take("lo")) return emitLanewise<multiplyLowAdd<T>>(decoder);
  if (opcode == "and") return emitLanewise<bitAnd<T>>(decoder);
  if (opcode == "or") return emitLanewise<bitOr<T>>(decoder);
  if (opcode == "xor") return emitLanewise<bitXor<T>>(decoder);
  if (opcode == "not") return emitLanewise<bitNot<T>>(decoder);
  if (opcode == "cnot") return emitLanewise<logicalNot<T>>(decoder);
  if (opcode == "shl") return emitLanewise<shiftLeft<T>>(decoder);
  if constexpr (sizeof(T) >= 4) {
    if (opcode == "popc") return emitLanewise<countOnes<T>>(decoder);
    if (opcode == "clz") return emitLanewise<leadingZeros<T>>(decoder);
    if (opcode == "brev") return emitLanewise<reverseBits<T>>(decoder);
    if (opcode == "bfi") return emitLanewise<insertField<T>>(decoder);
  }
  if constexpr (sizeof(T) == 4) {
    if (opcode == "prmt") return emitLanewise<permuteBytes>(decoder);
    if (opcode == "lop3") return emitLanewise<lookUpBits>(decoder);
    if (opcode == "shf") {
      int isLeft = decoder.takeOneOf({"r", "l"}), clamps = decoder.takeOneOf({"wrap", "clamp"});
      if (isLeft < 0 || clamps < 0) decoder.refuse();
      if (isLeft)
        return clamps ? emitLanewise<funnelShift<true, true>>(decoder)
                      : emitLanewise<funnelShift<true, false>>(decoder);
      return clamps ? emitLanewise<funnelShift<false, true>>(decoder)
                    : emitLanewise<funnelShift<false, false>>(decoder);
    }
  }
  return false;
}

template <class T>
bool decodeTyped(Decoder& decoder) {
  Text opcode = decoder.opcode();
  if (decodeSignless<Unsigned<T>>(decoder)) return true;
  if (opcode == "shr") return emitLanewise<shiftRight<T>>(decoder);
  if (opcode == "min") return emitLanewise<least<T>>(decoder);
  if (opcode == "max") return emitLanewise<greatest<T>>(decoder);
  if (opcode == "abs") return emitLanewise<absolute<T>>(decoder);
  if (opcode == "div") return emitLanewise<divide<T>>(decoder);
  if (opcode == "rem") return emitLanewise<remainder<T>>(decoder);
  if (opcode == "mul" && decoder.take("hi")) return emitLanewise<multiplyHigh<T>>(decoder);
  if constexpr (sizeof(T) <= 4) {
    if (opcode == "mul" && decoder.take("wide")) return emitLanewise<multiplyWide<T>>(decoder);
    if (opcode == "mad" && decoder.take("wide")) return emitLanewise<multiplyWideAdd<T>>(decoder);
  }
  if constexpr (sizeof(T) >= 4) {
    if (opcode == "mad" && decoder.take("hi")) return emitLanewise<multiplyHighAdd<T>>(decoder);
    if (opcode == "bfe") return emitLanewise<extractField<T>>(decoder);
    if (opcode == "bfind")
      return decoder.take("shiftamt") ? emitLanewise<shiftToHighestBit<T>>(decoder)
                                      : emitLanewise<highestBit<T>>(decoder);
  }
  if constexpr (sizeof(T) == 4) {
    if (opcode == "mul24" && decoder.take("lo")) return emitLanewise<multiply24<T>>(decoder);
    if (opcode == "sad") return emitLanewise<addDistance<T>>(decoder);
  }
  decoder.refuse();
}

}  // namespace

bool decodeInteger(Decoder& decoder) {
  bool takesCarry = isOneOf(decoder.opcode(), {"addc", "subc", "madc"});
  if (!takesCarry &&
      !isOneOf(decoder.opcode(), {"add",   "sub", "mul", "mad",  "and", "or",   "xor",   "not",  "shl", "shr",
                                  "neg",   "abs", "min", "max",  "div", "rem",  "cnot",  "popc", "clz", "brev",
                                  "bfind", "bfe", "bfi", "prmt", "shf", "lop3", "mul24", "sad"})) {
    return false;
  }
  Type type = decoder.takeType();
  bool givesCarry = decoder.take("cc");
  if (takesCarry || givesCarry) return decodeWithCarry(decoder, type, givesCarry);
  return withInteger(decoder, type, [&](auto zero) { return decodeTyped<decltype(zero)>(decoder); });
}

}  // namespace standin
