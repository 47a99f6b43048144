// Finds accesses to shared and global memory that nothing orders, in whichever order they happened to run.
//
// Each cell keeps a tag for its last write and one for a read: the time, and the lane. Blocks and warps run
// one at a time, so the time alone says who it was:
//
//   earlier launches | other blocks | this block | other warps | this warp | this warp's other lanes
//                  launch         block       barrier        warp        sync
//        ordered        a race       ordered      a race       ordered          a race
//
// Two things order more than that: a warp synchronisation among some lanes only, and a fence followed by an
// atomic.
#pragma once

#include <vector>

#include "kernel.h"
#include "memory.h"

namespace standin {

enum class Access : u8 { Read, ReadOnly, Write, Atomic };  // ReadOnly is ld.global.nc

// One warp's access to one region.
struct Request {
  enum Pattern { Scattered, Uniform, Contiguous };  // Contiguous has all 32 lanes

  alignas(64) u32 offsets[32];  // lanes that take no part repeat the first that does
  Region* region;
  Lanes lanes;
  u32 bytes;       // for each lane
  u32 begin, end;  // of all lanes' bytes
  Space space;
  Pattern pattern;
};

// Beside the lane in a tag's low bits: several lanes read the cell, or the write was an atomic.
constexpr u32 kMarked = 32;
constexpr u32 kTick = 64;

struct Times {
  u32 launch, block, barrier, warp, sync, now;

  bool isOtherBlock(u32 tag) const { return tag - launch < block - launch; }
  bool isOtherWarp(u32 tag) const { return isOtherBlock(tag) | (tag - barrier < warp - barrier); }
  bool isOtherLane(u32 tag, u32 lane) const { return (tag >= sync) & (tag % kTick != lane); }
  bool mayRace(u32 tag, u32 lane) const { return isOtherWarp(tag) | isOtherLane(tag, lane); }
  // The reader to remember is the one that the most writers would race with.
  u32 afterRead(u32 tag, u32 lane) const {
    return isOtherWarp(tag) ? tag : now | lane | (isOtherLane(tag, lane) ? kMarked : 0);
  }
};

// Most reads of shared memory meet no write before the next barrier, so they are only noted, and become tags if a
// write comes near. All of this is about the time since the last barrier.
struct SharedRegion : Region {
  static constexpr u32 kMostUntagged = 1024;
  struct Read {
    Request request;
    Times times;
  };

  std::unique_ptr<Read[]> untagged{new Read[kMostUntagged]};
  u32 begins[kMostUntagged], ends[kMostUntagged], untaggedCount = 0;
  u32 writtenBegin = ~0u, writtenEnd = 0;
  u32 pendingCopies = 0;

  void noteWrite(u32 begin, u32 end);
  void passBarrier();
};

class Races {
 public:
  void beginLaunch(u32 cellBytes, bool reports);
  void beginBlock();
  void passBarrier();
  void beginWarp();
  void synchroniseLanes(Lanes lanes, bool isWholeWarp);
  void fence();
  void passAtomic(u64 address);

  void check(const Request& request, Access access);
  // A cp.async's target may not be touched from its start until its thread has waited for it.
  void beginCopy(const Request& request);
  void endCopy(SharedRegion& region, u32 offset, u32 bytes, int lane);

  int cellShift() const { return cellShift_; }
  Touch takeTouch(Allocation& allocation, u64& distinctBytes) const;

 private:
  // An atomic, and the block's accesses that it makes visible to whoever follows it at that address.
  struct Handover {
    u64 address;
    u32 time, coversBefore, coversFrom, coversTo;
  };
  struct Block {
    u32 start;
    std::vector<Handover> handovers;
  };

  u32 tick();
  void checkShared(const Request& request, Access access);
  void checkGlobal(const Request& request, Access access);
  void checkWrites(const Request& request, Access access, const Times& times);
  void tagReads(const Request& request, const Times& times);
  bool mayRaceWithWrites(const Request& request, const Times& times) const;
  void checkEachLane(const Request& request, Access access, const Times& times);
  void judge(const Request& request, int lane, Access access, u32 tag, bool wasWrite, const Times& times) const;
  bool hasPassed(u64 address) const;
  bool wasHandedOver(u32 tag) const;

  Times times_{};
  int cellShift_ = 2;
  bool reports_ = true;
  bool hasAccessed_ = false;  // since the last tick
  u32 lastFence_ = 0;
  u32 syncedAt_[32][32] = {};  // for each pair of lanes
  std::vector<Block> blocks_;
};

}  // namespace standin
