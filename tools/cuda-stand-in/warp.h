// The state of a running launch. Blocks run one at a time, and within a block each warp runs from barrier to
// barrier.
#pragma once

#include <array>
#include <cstring>
#ifdef __AVX512F__
#include <immintrin.h>
#endif

#include "counters.h"
#include "kernel.h"
#include "memory.h"
#include "races.h"

namespace standin {

// A register across a warp. A 64-bit register takes two rows, and a narrower one is widened to 32 bits.
struct alignas(64) Row {
  u32 lanes[32];
};

// Testing a mask against this table vectorises, where shifting it by the lane does not.
alignas(64) inline constexpr std::array<Lanes, 32> kLaneBit = [] {
  std::array<Lanes, 32> bits{};
  for (int lane = 0; lane < 32; lane++) bits[lane] = 1u << lane;
  return bits;
}();

inline int firstLane(Lanes lanes) { return __builtin_ctz(lanes); }

template <class Body>
void forEachLane(Lanes lanes, Body body) {
  for (; lanes; lanes &= lanes - 1) body(firstLane(lanes));
}

template <class Test>
[[gnu::always_inline]] inline Lanes lanesWhere(Test test) {
  Lanes lanes = 0;
  for (int lane = 0; lane < 32; lane++) lanes |= kLaneBit[lane] & -Lanes(test(lane));
  return lanes;
}

// to[lane] = from[picks[lane]], where every pick is below `count`, which is at most 32.
[[gnu::always_inline]] inline void permute(const u32* from, [[maybe_unused]] u32 count, const u32* picks, u32* to) {
#ifdef __AVX512F__
  u32 present = kAllLanes >> (32 - count);
  __m512i low = _mm512_maskz_loadu_epi32(present, from), high = _mm512_maskz_loadu_epi32(present >> 16, from + 16);
  for (int half : {0, 16})
    _mm512_storeu_si512(to + half, _mm512_permutex2var_epi32(low, _mm512_loadu_si512(picks + half), high));
#else
  for (int lane = 0; lane < 32; lane++) to[lane] = from[picks[lane]];
#endif
}

// What the warps of a launch have in common.
struct Machine {
  explicit Machine(Footprint& footprint) : footprint(footprint) {}

  Footprint& footprint;
  Races races;
  Region parameters;
  std::vector<SharedRegion> shared;
  u32 localBytes = 0;  // of one thread
  KernelCounters counters;
  // For barriers that count a predicate: the threads where it holds, at the coming barrier and at the last
  // one.
  u32 votes = 0, lastVotes = 0, lastVoters = 0;
};

// A cp.async that has not been awaited.
struct AsyncCopy {
  SharedRegion* region;
  u32 offset, bytes, group;
  int lane;
  char data[16];
};

struct Warp {
  // Lanes that are at the same instruction.
  struct Path {
    u32 next;
    Lanes lanes;
    bool isWaiting;
  };

  Row* rows;
  Lanes* predicates;
  Machine* machine;
  u32 index;
  Lanes members, live;  // the threads that exist, and those that have not exited
  Lanes carry = 0;
  std::vector<Path> paths;
  Region local;  // the threads' frames, one after another
  std::vector<AsyncCopy> copies;
  u32 committedGroups[32] = {};

  template <class T>
  T* row(u16 operand) const {
    return static_cast<T*>(__builtin_assume_aligned(rows + operand, 64));
  }

  Lanes predicate(u16 operand) const { return predicates[operand >> 1] ^ -Lanes(operand & 1); }

  void setPredicate(u16 operand, Lanes values, Lanes lanes) {
    Lanes& predicate = predicates[operand >> 1];
    predicate = (predicate & ~lanes) | (values & lanes);
  }

  template <class T>
  [[gnu::always_inline]] void setRow(u16 operand, const T* __restrict values, Lanes lanes) {
    T* __restrict to = row<T>(operand);
    if (__builtin_expect(lanes == kAllLanes, true)) {
      for (int lane = 0; lane < 32; lane++) to[lane] = values[lane];
    } else {
      for (int lane = 0; lane < 32; lane++) {
        T fresh = values[lane], old = to[lane];
        to[lane] = lanes & kLaneBit[lane] ? fresh : old;
      }
    }
  }

  // One lane of a register of either width, for instructions that need not be quick.
  u64 get(const Instruction& in, int position, int lane) const {
    return in.isWide(position) ? row<u64>(in.operands[position])[lane] : row<u32>(in.operands[position])[lane];
  }

  void set(const Instruction& in, int position, int lane, u64 value) {
    if (in.isWide(position)) row<u64>(in.operands[position])[lane] = value;
    else row<u32>(in.operands[position])[lane] = value;
  }
};

// Runs a warp to its next barrier, which it returns, or to its end.
const Instruction* runWarp(const Kernel& kernel, Warp& warp);

template <class To, class From>
To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// The low bits of a value, extended as its type says.
inline u64 extend(u64 value, Type type) {
  int spare = 64 - type.bits;
  return type.kind == Type::Signed ? u64(i64(value << spare) >> spare) : value << spare >> spare;
}

}  // namespace standin
