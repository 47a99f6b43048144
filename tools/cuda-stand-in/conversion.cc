// Moves, packing, and conversions between types.
#include <algorithm>

#include "floating.h"

namespace standin {
namespace {

template <class To, class From>
To cast(From value) {
  return To(value);
}

void pack(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachLane(lanes, [&](int lane) {
    u64 whole = 0;
    for (int i = 0; i < in.count; i++) whole |= extend(warp.get(in, 1 + i, lane), in.type) << i * in.type.bits;
    warp.set(in, 0, lane, whole);
  });
}

void unpack(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachLane(lanes, [&](int lane) {
    u64 whole = warp.get(in, 0, lane);
    for (int i = 0; i < in.count; i++) warp.set(in, 1 + i, lane, extend(whole >> i * in.type.bits, in.type));
  });
}

void decodeMove(Decoder& decoder) {
  Type type = decoder.takeType();
  decoder.expectOperands(2);
  bool unpacks = decoder.operand(0).names.size() > 1;
  size_t count = decoder.operand(!unpacks).names.size();
  if (count == 1) {
    decoder.emit(type.bits == 64 ? lanewise<cast<u64, u64>> : lanewise<cast<u32, u32>>,
                 {decoder.result(0, type), decoder.source(1, type)});
    return;
  }
  if (count != 2 && count != 4) decoder.refuse();
  Type part{Type::Bits, u8(type.bits / count)};
  std::vector<Slot> slots{unpacks ? decoder.source(1, type) : decoder.result(0, type)};
  for (size_t i = 0; i < count; i++) slots.push_back(unpacks ? decoder.result(0, part, i) : decoder.source(1, part, i));
  Instruction& in = decoder.emit(unpacks ? unpack : pack, slots);
  in.type = part;
  in.count = count;
}

u32 roundToBFloat(float value) {
  u32 bits = bitCast<u32>(value);
  return value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

u32 roundToBFloatPair(float high, float low) { return roundToBFloat(high) << 16 | roundToBFloat(low); }
u32 widenBFloat(u32 bits) { return bits << 16; }
float saturated(float value) { return saturate(value); }

constexpr u8 kToInteger = 4;  // added to the rounding

u64 clampToInteger(__int128 value, Type type) {
  __int128 count = __int128(1) << type.bits, lowest = type.kind == Type::Signed ? -count / 2 : 0;
  return std::clamp(value, lowest, lowest + count - 1);
}

[[gnu::noinline]] u64 convertValue(const Instruction& in, u64 bits) {
  Type to = in.type, from = in.sourceType;
  auto finish = [&](auto number) -> u64 {
    if (to.bits == 64) return bitCast<u64>(in.saturates ? saturate(double(number)) : double(number));
    float narrow = in.flushes ? flushSubnormal(float(number)) : float(number);
    return bitCast<u32>(in.saturates ? saturate(narrow) : narrow);
  };
  if (from.isInteger()) {
    bits = extend(bits, from);
    bool isSigned = from.kind == Type::Signed;
    if (!to.isInteger()) return isSigned ? finish(i64(bits)) : finish(bits);
    return in.saturates ? clampToInteger(isSigned ? __int128(i64(bits)) : __int128(bits), to) : extend(bits, to);
  }
  float narrow = bitCast<float>(u32(bits));
  double value = from.bits == 64 ? bitCast<double>(bits) : in.flushes ? flushSubnormal(narrow) : narrow;
  if (in.mode & kToInteger) value = std::nearbyint(value);
  if (!to.isInteger()) return finish(value);
  if (value != value) return from.bits == 64 || to.bits == 64 ? extend(u64(1) << (to.bits - 1), to) : 0;
  return clampToInteger(__int128(std::clamp(value, -0x1p65, 0x1p65)), to);
}

void convert(const Instruction& in, Warp& warp, Lanes lanes) {
  RoundingScope rounding(in.mode & ~kToInteger);
  forEachLane(lanes, [&](int lane) { warp.set(in, 0, lane, convertValue(in, warp.get(in, 1, lane))); });
}

// Vectorised handlers for the conversions that kernels are full of.
Handler quickConversion(const Instruction& in) {
  Type to = in.type, from = in.sourceType;
  if (in.mode || in.flushes || in.isWide(0) != (to.bits == 64) || in.isWide(1) != (from.bits == 64)) return nullptr;
  bool isSigned = from.kind == Type::Signed, toFloat = to.kind == Type::Float && to.bits == 32;
  if (in.saturates) return toFloat && from.kind == Type::Float && from.bits == 32 ? lanewise<saturated> : nullptr;
  if (!from.isInteger()) return nullptr;
  if (toFloat && from.bits == 32) return isSigned ? lanewise<cast<float, i32>> : lanewise<cast<float, u32>>;
  if (!to.isInteger()) return nullptr;
  if (to.bits == 64 && from.bits == 32) return isSigned ? lanewise<cast<i64, i32>> : lanewise<cast<u64, u32>>;
  if (to.bits == 32 && from.bits == 64) return lanewise<cast<u32, u64>>;
  if (to.bits == 32 && from.bits == 16) return isSigned ? lanewise<cast<i32, i16>> : lanewise<cast<u32, u16>>;
  if (to.bits == 16 && from.bits == 32 && to.kind == Type::Unsigned) return lanewise<cast<u16, u32>>;
  return nullptr;
}

bool decodeConvert(Decoder& decoder) {
  Type to = decoder.takeType(), from = decoder.takeType();
  auto isFloat = [](Type type) { return type.kind == Type::Float && type.bits == 32; };
  if (isFloat(from) && to.kind == Type::BFloat && decoder.take("rn")) return emitLanewise<roundToBFloat>(decoder);
  if (isFloat(from) && to.kind == Type::BFloatPair && decoder.take("rn"))
    return emitLanewise<roundToBFloatPair>(decoder);
  if (isFloat(to) && from.kind == Type::BFloat) return decoder.needs(80, 71), emitLanewise<widenBFloat>(decoder);
  if (to.kind > Type::Float || from.kind > Type::Float) decoder.refuse();
  decoder.expectOperands(2);
  Instruction& in = decoder.emit(convert, {decoder.result(0, to, 0, true), decoder.source(1, from, 0, true)});
  in.type = to;
  in.sourceType = from;
  in.mode = std::max(0, decoder.takeOneOf({"rn", "rz", "rm", "rp", "rni", "rzi", "rmi", "rpi"}));
  in.flushes = decoder.take("ftz");
  in.saturates = decoder.take("sat");
  if (Handler quick = quickConversion(in)) in.run = quick;
  return true;
}

}  // namespace

bool decodeConversion(Decoder& decoder) {
  if (decoder.opcode() == "cvt") return decodeConvert(decoder);
  if (decoder.opcode() != "mov") return false;
  decodeMove(decoder);
  return true;
}

}  // namespace standin
