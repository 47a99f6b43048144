// Barriers, and what the lanes of a warp do together: shuffles, votes and reductions.
#include <algorithm>

#include "lanewise.h"

namespace standin {
namespace {

// Checks the masks in operand 0, which are alike within each group of lanes, and orders each group's memory
// accesses.
const Lanes* meet(const Instruction& in, Warp& warp, Lanes lanes) {
  const Lanes* masks = warp.row<Lanes>(in.operands[0]);
  for (Lanes left = lanes; left;) {
    int first = firstLane(left);
    Lanes mask = masks[first], group = mask & warp.live;
    if (!(mask >> first & 1))
      failLane(first, CUDA_ERROR_LAUNCH_FAILED, "the mask ", hex(mask), " leaves out the thread's own lane");
    if (group & lanesWhere([&](int lane) { return masks[lane] != mask; })) {
      failLane(first, CUDA_ERROR_LAUNCH_FAILED, "the lanes in the mask ", hex(mask), " do not all give that mask");
    }
    warp.machine->races.synchroniseLanes(group, group == warp.live);
    left &= ~group;
  }
  return masks;
}

void synchroniseWarp(const Instruction& in, Warp& warp, Lanes lanes) { meet(in, warp, lanes); }

enum Shuffle { kUp, kDown, kButterfly, kIndex };

// Operands: mask, result, whether the source was in range, value, lane or distance, and the segment's limits.
template <Shuffle Kind>
void shuffle(const Instruction& in, Warp& warp, Lanes lanes) {
  const Lanes* masks = meet(in, warp, lanes);
  const u32 *values = warp.row<u32>(in.operands[3]), *picks = warp.row<u32>(in.operands[4]),
            *limits = warp.row<u32>(in.operands[5]);
  alignas(64) u32 sources[32], results[32];
  Lanes inRange = lanesWhere([&](int lane) {
    int pick = picks[lane] & 31, segment = limits[lane] >> 8 & 31,
        limit = (lane & segment) | (limits[lane] & 31 & ~segment);
    int source = Kind == kUp          ? lane - pick
                 : Kind == kDown      ? lane + pick
                 : Kind == kButterfly ? lane ^ pick
                                      : (lane & segment) | (pick & ~segment);
    bool isInRange = Kind == kUp ? source >= limit : source <= limit;
    sources[lane] = isInRange ? source : lane;
    return isInRange;
  });
  if (Lanes wrong = lanes & lanesWhere([&](int lane) {
                      return (masks[lane] & ~lanes) | (~masks[lane] >> sources[lane] & 1) ? 1 : 0;
                    })) {
    int lane = firstLane(wrong);
    failLane(lane, CUDA_ERROR_LAUNCH_FAILED, "a shuffle names an inactive lane: it reads lane ", sources[lane],
             " under the mask ", hex(masks[lane]), ", and lanes ", hex(lanes), " are active");
  }
  permute(values, 32, sources, results);
  warp.setRow(in.operands[1], results, lanes);
  warp.setPredicate(in.operands[2], inRange, lanes);
}

enum Vote { kAll, kAny, kUniform, kBallot };

void vote(const Instruction& in, Warp& warp, Lanes lanes) {
  const Lanes* masks = meet(in, warp, lanes);
  Lanes votes = warp.predicate(in.operands[2]) & lanes;
  if (in.mode == kBallot) return forEachLane(lanes, [&](int lane) { warp.set(in, 1, lane, votes & masks[lane]); });
  auto outcome = [&](int lane) {
    bool any = votes & masks[lane], all = !(~votes & lanes & masks[lane]);
    return in.mode == kAll ? all : in.mode == kAny ? any : all || !any;
  };
  warp.setPredicate(in.operands[1], lanesWhere(outcome), lanes);
}

// The modes are the positions of add, min, max, and, or, xor; and then match.any.
constexpr u8 kMatch = 6;

void reduce(const Instruction& in, Warp& warp, Lanes lanes) {
  const Lanes* masks = meet(in, warp, lanes);
  auto valueOf = [&](int lane) { return i64(extend(warp.get(in, 2, lane), in.type)); };
  u32 results[32] = {};
  forEachLane(lanes, [&](int lane) {
    i64 total = in.mode == kMatch ? kLaneBit[lane] : valueOf(lane);
    forEachLane(masks[lane] & lanes & ~kLaneBit[lane], [&](int other) {
      i64 value = valueOf(other);
      i64 totals[] = {total + value,
                      std::min(total, value),
                      std::max(total, value),
                      total & value,
                      total | value,
                      total ^ value,
                      total | i64(value == valueOf(lane)) << other};
      total = totals[in.mode];
    });
    results[lane] = total;
  });
  warp.setRow(in.operands[1], results, lanes);
}

void activeMask(const Instruction& in, Warp& warp, Lanes lanes) {
  forEachLane(lanes, [&](int lane) { warp.set(in, 0, lane, lanes); });
}

void castBlockVotes(const Instruction& in, Warp& warp, Lanes lanes) {
  warp.machine->votes += __builtin_popcount(warp.predicate(in.operands[0]) & lanes);
}

// The modes are the positions of popc, and, or.
void readBlockVotes(const Instruction& in, Warp& warp, Lanes lanes) {
  u32 votes = warp.machine->lastVotes;
  if (in.mode == 0) forEachLane(lanes, [&](int lane) { warp.set(in, 0, lane, votes); });
  else warp.setPredicate(in.operands[0], -Lanes(in.mode == 1 ? votes == warp.machine->lastVoters : votes > 0), lanes);
}

Instruction& emitCollective(Decoder& decoder, Handler run, std::vector<Slot> slots) {
  if (!decoder.take("sync")) decoder.refuse();
  slots.insert(slots.begin(), decoder.source(decoder.operandCount() - 1, kWord));
  Instruction& in = decoder.emit(run, slots);
  in.control = Control::Collective;
  return in;
}

// Barriers for part of a block, which have a count of threads, are not modelled.
void decodeBarrier(Decoder& decoder) {
  if (decoder.take("warp")) return void(emitCollective(decoder, synchroniseWarp, {}));
  decoder.take("cta");
  decoder.take("aligned");
  if (decoder.take("sync") && decoder.operandCount() == 1)
    return void(decoder.emit(nullptr, {}).control = Control::Barrier);
  int kind = decoder.takeOneOf({"popc", "and", "or"});
  if (!decoder.take("red") || kind < 0 || decoder.operandCount() != 3) decoder.refuse();
  decoder.emit(castBlockVotes, {decoder.source(2, kPredicate)}).control = Control::Barrier;
  decoder.emit(readBlockVotes, {decoder.result(0, decoder.takeType())}).mode = kind;
}

void decodeShuffle(Decoder& decoder) {
  static constexpr Handler handlers[] = {shuffle<kUp>, shuffle<kDown>, shuffle<kButterfly>, shuffle<kIndex>};
  int kind = decoder.takeOneOf({"up", "down", "bfly", "idx"});
  if (kind < 0 || !decoder.take("b32")) decoder.refuse();
  decoder.expectOperands(5);
  Slot inRange = decoder.operand(0).names.size() == 2 ? decoder.result(0, kPredicate, 1) : decoder.newPredicate();
  emitCollective(decoder, handlers[kind],
                 {decoder.result(0, kWord), inRange, decoder.source(1, kWord), decoder.source(2, kWord),
                  decoder.source(3, kWord)});
}

void decodeReduction(Decoder& decoder, int mode) {
  if (mode < 0) decoder.refuse();
  Type type = decoder.takeType();
  if (!type.isInteger()) decoder.refuse();
  Instruction& in = emitCollective(decoder, reduce, {decoder.result(0, kWord), decoder.source(1, type)});
  in.mode = mode;
  in.type = type;
}

}  // namespace

bool decodeCollective(Decoder& decoder) {
  Text opcode = decoder.opcode();
  if (opcode == "bar" || opcode == "barrier") {
    decodeBarrier(decoder);
  } else if (opcode == "shfl") {
    decodeShuffle(decoder);
  } else if (opcode == "vote") {
    int kind = decoder.takeOneOf({"all", "any", "uni", "ballot"});
    if (kind < 0) decoder.refuse();
    emitCollective(decoder, vote, {decoder.result(0, decoder.takeType()), decoder.source(1, kPredicate)}).mode = kind;
  } else if (opcode == "redux") {
    decoder.needs(80);
    decodeReduction(decoder, decoder.takeOneOf({"add", "min", "max", "and", "or", "xor"}));
  } else if (opcode == "match") {
    decodeReduction(decoder, decoder.take("any") ? kMatch : -1);
  } else if (opcode == "activemask") {
    decoder.emit(activeMask, {decoder.result(0, decoder.takeType())});
  } else {
    return false;
  }
  return true;
}

}  // namespace standin
