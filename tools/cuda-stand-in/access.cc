// Loads, stores, atomics and fences. Operand 0 of each access is its address, and the values follow.
#include <algorithm>

#include "lanewise.h"
#include "request.h"

namespace standin {
namespace {

template <class Body>
[[gnu::always_inline]] inline void forEachRequest(const Instruction& in, Warp& warp, Lanes lanes, Body body) {
  Request request;
  for (; lanes; lanes &= ~request.lanes) {
    locate(in, 0, in.space, warp, lanes, in.count * in.type.bytes(), request);
    body(request);
  }
}

template <size_t Bytes>
[[gnu::always_inline]] inline void gather(const char* from, const u32* offsets, void* to) {
#ifdef __AVX512F__
  // In words, since the instruction takes signed indices.
  if constexpr (Bytes == 4) {
    for (int half : {0, 16}) {
      __m512i words = _mm512_maskz_srli_epi32(0xffff, _mm512_load_si512(offsets + half), 2);
      _mm512_store_si512(static_cast<u32*>(to) + half, _mm512_mask_i32gather_epi32(words, 0xffff, words, from, 4));
    }
    return;
  }
#endif
  for (int lane = 0; lane < 32; lane++) memcpy(static_cast<char*>(to) + lane * Bytes, from + offsets[lane], Bytes);
}

// A vector of `Count` values that each fill a register.
template <class T, int Count>
void load(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachRequest(in, warp, lanes, [&](const Request& request) {
    const char* bytes = admit(request, warp, Access(in.mode));
    const T* from = reinterpret_cast<const T*>(bytes + request.offsets[0]);
    alignas(64) T gathered[32 * Count], values[Count][32];
    if (request.pattern == Request::Uniform) {
      for (int i = 0; i < Count; i++) std::fill_n(values[i], 32, from[i]);
    } else if (sizeof(T) == 4 && request.pattern == Request::Scattered && request.end - request.begin <= 128) {
      const u32* window = reinterpret_cast<const u32*>(bytes + request.begin);
      alignas(64) u32 picks[32];
      for (int lane = 0; lane < 32; lane++) picks[lane] = (request.offsets[lane] - request.begin) / 4;
      for (int i = 0; i < Count; i++) {
        permute(window + i, (request.end - request.begin) / 4 - i, picks, reinterpret_cast<u32*>(values[i]));
      }
    } else {
      if (request.pattern == Request::Scattered) {
        gather<sizeof(T) * Count>(bytes, request.offsets, gathered);
        from = gathered;
      }
      for (int lane = 0; lane < 32; lane++) {
        for (int i = 0; i < Count; i++) values[i][lane] = from[lane * Count + i];
      }
    }
    for (int i = 0; i < Count; i++) warp.setRow(in.operands[1 + i], values[i], request.lanes);
  });
}

void loadAny(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachRequest(in, warp, lanes, [&](const Request& request) {
    const char* bytes = admit(request, warp, Access(in.mode));
    forEachLane(request.lanes, [&](int lane) {
      for (u32 i = 0; i < in.count; i++) {
        u64 value = 0;
        memcpy(&value, bytes + request.offsets[lane] + i * in.type.bytes(), in.type.bytes());
        warp.set(in, 1 + i, lane, extend(value, in.type));
      }
    });
  });
}

// Lanes that store the same values to one address in one instruction are no race: one of them stands for all.
void dropRepeatedStores(const Instruction& in, const Warp& warp, Request& request) {
  if (request.pattern == Request::Contiguous || request.space == Space::Local) return;
  u32 hasRepeats = request.lanes != kAllLanes;
  for (int lane = 1; lane < 32; lane++) hasRepeats |= request.offsets[lane] == request.offsets[lane - 1];
  if (!hasRepeats) return;
  int kept = firstLane(request.lanes);
  forEachLane(request.lanes & (request.lanes - 1), [&](int lane) {
    bool repeats = request.offsets[lane] == request.offsets[kept];
    for (int i = 1; repeats && i <= in.count; i++) repeats = warp.get(in, i, lane) == warp.get(in, i, kept);
    if (repeats) request.lanes &= ~kLaneBit[lane];
    else kept = lane;
  });
}

template <class T, int Count>
void store(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachRequest(in, warp, lanes, [&](Request& request) {
    Lanes located = request.lanes;
    dropRepeatedStores(in, warp, request);
    char* bytes = admit(request, warp, Access::Write);
    alignas(64) T values[32 * Count];
    for (int lane = 0; lane < 32; lane++) {
      for (int i = 0; i < Count; i++) values[lane * Count + i] = warp.row<T>(in.operands[1 + i])[lane];
    }
    if (request.pattern == Request::Contiguous) memcpy(bytes + request.offsets[0], values, sizeof values);
    else
      forEachLane(request.lanes,
                  [&](int lane) { memcpy(bytes + request.offsets[lane], values + lane * Count, sizeof(T) * Count); });
    request.lanes = located;
  });
}

void storeAny(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachRequest(in, warp, lanes, [&](Request& request) {
    Lanes located = request.lanes;
    dropRepeatedStores(in, warp, request);
    char* bytes = admit(request, warp, Access::Write);
    forEachLane(request.lanes, [&](int lane) {
      for (u32 i = 0; i < in.count; i++) {
        u64 value = warp.get(in, 1 + i, lane);
        memcpy(bytes + request.offsets[lane] + i * in.type.bytes(), &value, in.type.bytes());
      }
    });
    request.lanes = located;
  });
}

Handler handlerOf(const Instruction& in, bool stores) {
  static constexpr Handler whole[2][2][3] = {
      {{load<u32, 1>, load<u32, 2>, load<u32, 4>}, {load<u64, 1>, load<u64, 2>, nullptr}},
      {{store<u32, 1>, store<u32, 2>, store<u32, 4>}, {store<u64, 1>, store<u64, 2>, nullptr}}};
  bool fillsRegisters = true;
  for (int i = 1; i <= in.count; i++) fillsRegisters &= in.type.bits == (in.isWide(i) ? 64 : 32);
  return fillsRegisters ? whole[stores][in.type.bits == 64][in.count / 2] : stores ? storeAny : loadAny;
}

enum Atomic { kAdd, kMin, kMax, kAnd, kOr, kXor, kExchange, kIncrement, kDecrement, kCompareAndSwap };

u64 afterAtomic(const Instruction& in, u64 old, u64 value, u64 replacement) {
  bool isLess = in.type.kind == Type::Signed ? i64(old) < i64(value) : old < value;
  switch (in.mode) {
    case kAdd: return old + value;
    case kMin: return isLess ? old : value;
    case kMax: return isLess ? value : old;
    case kAnd: return old & value;
    case kOr: return old | value;
    case kXor: return old ^ value;
    case kExchange: return value;
    case kIncrement: return isLess ? old + 1 : 0;
    case kDecrement: return old == 0 || old > value ? value : old - 1;
    default: return old == value ? replacement : old;
  }
}

// Operands: the address, the value, the replacement (of cas), and the result (unless this is `red`).
template <bool GivesResult>
void atomic(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachRequest(in, warp, lanes, [&](const Request& request) {
    char* bytes = admit(request, warp, Access::Atomic);
    forEachLane(request.lanes, [&](int lane) {
      u64 offset = request.offsets[lane], old = 0;
      memcpy(&old, bytes + offset, request.bytes);
      auto valueOf = [&](int position) { return extend(warp.get(in, position, lane), in.type); };
      u64 updated = afterAtomic(in, extend(old, in.type), valueOf(1), valueOf(2));
      memcpy(bytes + offset, &updated, request.bytes);
      if (GivesResult) warp.set(in, 3, lane, old);
      if (request.space == Space::Global) warp.machine->races.passAtomic(request.region->base + offset);
    });
  });
}

void fence(const Instruction&, Warp& warp, Lanes) { warp.machine->races.fence(); }
u64 offsetAddress(u64 address, u64 by) { return address + by; }

// Constant memory is global memory here.
Space takeSpace(Decoder& decoder) {
  static constexpr Space spaces[] = {Space::Generic, Space::Global, Space::Global,   Space::Shared,
                                     Space::Shared,  Space::Local,  Space::Parameter};
  return spaces[1 + decoder.takeOneOf({"global", "const", "shared", "shared::cta", "local", "param"})];
}

Instruction& emitAccess(Decoder& decoder, size_t addressAt, Type type, std::vector<Slot> values, bool writes) {
  Decoder::Address address = decoder.address(addressAt, takeSpace(decoder));
  if (writes && address.space != Space::Local)
    decoder.noteStore(type.bytes() * (decoder.opcode() == "st" ? values.size() : 1));
  values.insert(values.begin(), address.base);
  Instruction& in = decoder.emit(nullptr, values);
  in.space = address.space;
  in.offset = address.offset;
  in.type = type;
  return in;
}

void decodeLoadOrStore(Decoder& decoder, bool stores) {
  decoder.expectOperands(2);
  Type type = decoder.takeType();
  size_t count = 1 << (1 + decoder.takeOneOf({"v2", "v4"}));
  if (type.bits < 8 || count * type.bytes() > 16 || decoder.operand(stores).names.size() != count) decoder.refuse();
  // Hints to caches change nothing here, and `volatile` excuses no race.
  decoder.takeOneOf({"volatile", "weak", "ca", "cg", "cs", "lu", "cv", "wb", "wt"});
  if (decoder.takeOneOf({"L2::64B", "L2::128B"}) >= 0) decoder.needs(75, 74);
  std::vector<Slot> values;
  for (size_t i = 0; i < count; i++)
    values.push_back(stores ? decoder.source(1, type, i, true) : decoder.result(0, type, i, true));
  Instruction& in = emitAccess(decoder, !stores, type, values, stores);
  in.count = count;
  in.mode = u8(!stores && decoder.take("nc") ? Access::ReadOnly : Access::Read);
  in.run = handlerOf(in, stores);
}

void decodeAtomic(Decoder& decoder, bool givesResult) {
  if (decoder.take("noftz") || decoder.take("f32") || decoder.take("f64")) {
    refusePtx("a floating-point atomic adds in another order on every run");
  }
  Type type = decoder.takeType();
  int kind = decoder.takeOneOf({"add", "min", "max", "and", "or", "xor", "exch", "inc", "dec", "cas"});
  if (kind < 0 || !type.isInteger()) decoder.refuse();
  bool isBlockWide = decoder.takeOneOf({"cta", "gpu", "sys"}) == 0;
  if (decoder.takeOneOf({"relaxed", "acquire", "release", "acq_rel"}) >= 2 && !isBlockWide) decoder.emit(fence, {});
  std::vector<Slot> values{decoder.source(1 + givesResult, type),
                           decoder.source(1 + givesResult + (kind == kCompareAndSwap), type)};
  if (givesResult) values.push_back(decoder.result(0, type));
  Instruction& in = emitAccess(decoder, givesResult, type, values, true);
  in.mode = kind;
  in.run = givesResult ? atomic<true> : atomic<false>;
}

void decodeAddressConversion(Decoder& decoder) {
  u64 window = windowOf(takeSpace(decoder));
  if (!decoder.take("u64")) decoder.refuse();
  decoder.emit(lanewise<offsetAddress>, {decoder.result(0, kLong), decoder.source(1, kLong),
                                         decoder.constant(decoder.take("to") ? -window : window, true)});
}

}  // namespace

bool decodeAccess(Decoder& decoder) {
  Text opcode = decoder.opcode();
  if (opcode == "ld" || opcode == "ldu" || opcode == "st") {
    decodeLoadOrStore(decoder, opcode == "st");
  } else if (opcode == "atom" || opcode == "red") {
    decodeAtomic(decoder, opcode == "atom");
  } else if (opcode == "cvta") {
    decodeAddressConversion(decoder);
  } else if (opcode == "membar" || opcode == "fence") {
    decoder.takeOneOf({"sc", "acq_rel"});
    if (decoder.takeOneOf({"cta", "gl", "gpu", "sys"}) > 0) decoder.emit(fence, {});
  } else {
    return false;
  }
  return true;
}

}  // namespace standin
