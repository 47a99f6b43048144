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

  alignas(64) u64 offsets[32];  // lanes that take no part repeat the first that does
  Region* region;
  Space space;
  Lanes lanes;
  u32 bytes;  // for each lane
  Pattern pattern;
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
  void endCopy(Region& region, u32 offset, u32 bytes, int lane);

  int cellShift() const { return cellShift_; }
  Touch takeTouch(Allocation& allocation, u64& distinctBytes) const;

 private:
  // Beside the lane in a tag's low bits: several lanes read the cell, or the write was an atomic.
  static constexpr u32 kMarked = 32, kTick = 64, kPending = ~0u;

  struct Times {
    u32 launch, block, barrier, warp, sync;

    bool isOtherBlock(u32 tag) const { return tag - launch < block - launch; }
    bool isOtherWarp(u32 tag) const { return isOtherBlock(tag) | (tag - barrier < warp - barrier); }
    bool isOtherLane(u32 tag, u32 lane) const { return (tag >= sync) & (tag % kTick != lane); }
    bool mayRace(u32 tag, u32 lane) const { return isOtherWarp(tag) | isOtherLane(tag, lane); }
    // The reader to remember is the one that the most writers would race with.
    u32 afterRead(u32 tag, u32 now, u32 lane) const {
      return isOtherWarp(tag) ? tag : now | lane | (isOtherLane(tag, lane) ? kMarked : 0);
    }
  };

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
  Times timesFor(Space space) const;
  template <int Cells>
  bool tagReads(const Request& request, const Times& times);
  template <int Cells>
  bool tagContiguousWrites(const Request& request, const Times& times);
  void checkEachLane(const Request& request, Access access, const Times& times);
  void judge(const Request& request, int lane, Access access, u32 tag, bool wasWrite, const Times& times) const;
  bool hasPassed(u64 address) const;
  bool wasHandedOver(u32 tag) const;

  Times times_{};
  int cellShift_ = 2;
  bool reports_ = true;
  bool hasAccessed_ = false;  // since the last tick
  u32 now_ = 0, lastFence_ = 0;
  u32 syncedAt_[32][32] = {};  // for each pair of lanes
  std::vector<Block> blocks_;
};

}  // namespace standin
