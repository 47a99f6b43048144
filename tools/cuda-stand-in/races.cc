#include "races.h"

#include <algorithm>
#include <utility>

#include "warp.h"

namespace standin {
namespace {

// One clock for all launches, so that tags need no clearing between them.
u32 latestTime = 0;
constexpr u32 kRestartAfter = 1u << 29;
constexpr u32 kPending = ~0u;  // the write tag of a cp.async's target

// Calls `body` with the number of cells that each lane covers as a constant, if it is one of the usual ones.
template <class Body>
bool withCells(u32 cells, Body body) {
  if (cells == 1) return body(std::integral_constant<u32, 1>());
  if (cells == 2) return body(std::integral_constant<u32, 2>());
  return cells == 4 && body(std::integral_constant<u32, 4>());
}

void extendRanges(Ranges& ranges, u64 begin, u64 end) {
  if (!ranges.empty() && ranges.back().end == begin) ranges.back().end = end;
  else ranges.push_back({begin, end});
}

}  // namespace

void SharedRegion::noteWrite(u32 begin, u32 end) {
  writtenBegin = std::min(writtenBegin, begin);
  writtenEnd = std::max(writtenEnd, end);
}

void SharedRegion::passBarrier() {
  untaggedCount = writtenEnd = 0;
  writtenBegin = ~0u;
}

u32 Races::tick() {
  if (latestTime >= kPending - 2 * kTick) fail(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch is too long for the stand-in");
  hasAccessed_ = false;
  return times_.now = latestTime += kTick;
}

void Races::beginLaunch(u32 cellBytes, bool reports) {
  if (latestTime > kRestartAfter) {
    memory.forgetTags();
    latestTime = 0;
  }
  cellShift_ = __builtin_ctz(cellBytes);
  reports_ = reports;
  times_.launch = tick();
}

void Races::beginBlock() {
  times_.block = times_.barrier = tick();
  blocks_.push_back({times_.now, {}});
}

void Races::passBarrier() { times_.barrier = tick(); }
void Races::beginWarp() { times_.warp = times_.sync = tick(); }
void Races::fence() { lastFence_ = tick(); }

void Races::synchroniseLanes(Lanes lanes, bool isWholeWarp) {
  if (hasAccessed_) tick();
  if (isWholeWarp) {
    times_.sync = times_.now;
    return;
  }
  forEachLane(lanes, [&](int lane) {
    for (int other = 0; other < 32; other++)
      syncedAt_[lane][other] = lanes & kLaneBit[other] ? times_.now : syncedAt_[lane][other];
  });
}

// It covers what came before the block's last fence, in this warp or before the last barrier.
void Races::passAtomic(u64 address) {
  Handover handover{address, times_.now, std::min(lastFence_, times_.barrier), times_.warp, lastFence_};
  std::vector<Handover>& handovers = blocks_.back().handovers;
  if (handovers.empty() || handovers.back().address != address || handovers.back().time != times_.now)
    handovers.push_back(handover);
}

bool Races::hasPassed(u64 address) const {
  const std::vector<Handover>& own = blocks_.back().handovers;
  return std::any_of(own.begin(), own.end(), [&](const Handover& handover) {
    return handover.address == address && !times_.isOtherWarp(handover.time);
  });
}

bool Races::wasHandedOver(u32 tag) const {
  auto after =
      std::partition_point(blocks_.begin(), blocks_.end(), [&](const Block& block) { return block.start <= tag; });
  const std::vector<Handover>& theirs = std::prev(after)->handovers;
  return std::any_of(theirs.begin(), theirs.end(), [&](const Handover& handover) {
    bool covers = tag < handover.coversBefore || (tag >= handover.coversFrom && tag < handover.coversTo);
    return covers && hasPassed(handover.address);
  });
}

void Races::judge(const Request& request, int lane, Access access, u32 tag, bool wasWrite, const Times& times) const {
  if (!reports_) return;
  u64 offset = request.offsets[lane];
  if (tag == kPending)
    failLane(lane, CUDA_ERROR_LAUNCH_FAILED, "shared memory is used before its cp.async was awaited");
  bool wasAtomic = wasWrite && tag & kMarked;
  if (wasAtomic && (access == Access::Atomic || hasPassed(request.region->base + offset))) return;
  const char* other = times.isOtherBlock(tag)  ? "another block"
                      : times.isOtherWarp(tag) ? "another warp"
                                               : "another lane of its warp";
  if (times.isOtherBlock(tag) && wasHandedOver(tag)) return;
  if (!times.isOtherWarp(tag) && (syncedAt_[lane][tag % 32] > tag || (wasAtomic && int(tag % 32) == lane))) return;
  failLane(lane, CUDA_ERROR_LAUNCH_FAILED, "a race on ", request.space == Space::Shared ? "shared" : "global",
           " memory: the thread ", access >= Access::Write ? "writes" : "reads", " offset ", offset, " of ",
           request.region->size, " bytes, which ", other, wasWrite ? " writes" : " reads",
           " with nothing to order the two");
}

void Races::checkEachLane(const Request& request, Access access, const Times& times) {
  u32 *writes = request.region->writes.data(), *reads = request.region->reads.data();
  forEachLane(request.lanes, [&](int lane) {
    u64 offset = request.offsets[lane];
    for (u64 cell = offset >> cellShift_; cell <= (offset + request.bytes - 1) >> cellShift_; cell++) {
      u32 written = writes[cell];
      if (access == Access::ReadOnly && written >= times.launch && reports_) {
        failLane(lane, CUDA_ERROR_LAUNCH_FAILED, "a race on global memory: ld.global.nc reads offset ", offset,
                 ", which this launch wrote");
      }
      if (times.mayRace(written, lane)) judge(request, lane, access, written, true, times);
      if (access < Access::Write) continue;
      if (times.mayRace(reads[cell], lane)) judge(request, lane, access, reads[cell], false, times);
      bool keepsEarlierAtomic = access == Access::Atomic && written & kMarked && times.isOtherWarp(written);
      if (!keepsEarlierAtomic) writes[cell] = times_.now | lane | (access == Access::Atomic ? kMarked : 0);
    }
  });
}

// True also if it cannot tell quickly.
bool Races::mayRaceWithWrites(const Request& request, const Times& given) const {
  const Times times = given;
  const u32 *writes = request.region->writes.data(), shift = cellShift_;
  return !withCells(request.bytes >> shift, [&](auto cells) {
    alignas(64) u32 gathered[32 * cells];
    const u32* tags = request.pattern == Request::Contiguous ? writes + (request.begin >> shift) : gathered;
    if (tags == gathered) {
      for (u32 lane = 0; lane < 32; lane++) {
        memcpy(gathered + lane * cells, writes + (request.offsets[lane] >> shift), 4 * cells);
      }
    }
    u32 suspect = 0;
    for (u32 i = 0; i < 32 * cells; i++) suspect |= times.mayRace(tags[i], i / cells) & (request.lanes >> i / cells);
    return !suspect;
  });
}

void Races::tagReads(const Request& request, const Times& given) {
  const Times times = given;
  u32 *const reads = request.region->reads.data(), shift = cellShift_;
  auto tagEachLane = [&](Lanes lanes, auto cells, u32 mark) {
    forEachLane(lanes, [&](u32 lane) {
      u32* tags = reads + (request.offsets[lane] >> shift);
      for (u32 i = 0; i < cells; i++) tags[i] = times.afterRead(tags[i], lane | mark);
    });
  };
  bool isDone = withCells(request.bytes >> shift, [&](auto cells) {
    if (request.pattern == Request::Contiguous) {
      u32* tags = reads + (request.begin >> shift);
      for (u32 i = 0; i < 32 * cells; i++) tags[i] = times.afterRead(tags[i], i / cells);
    } else if (request.pattern == Request::Uniform) {
      Lanes first = kLaneBit[firstLane(request.lanes)];
      tagEachLane(first, cells, request.lanes == first ? 0 : kMarked);
    } else {
      tagEachLane(request.lanes, cells, 0);
    }
    return true;
  });
  if (!isDone) tagEachLane(request.lanes, std::max(1u, request.bytes >> shift), 0);
}

void Races::checkWrites(const Request& request, Access access, const Times& given) {
  const Times times = given;
  const u32 shift = cellShift_;
  u32* __restrict writes = request.region->writes.data();
  const u32* __restrict reads = request.region->reads.data();
  bool isDone = access == Access::Write && withCells(request.bytes >> shift, [&](auto cells) {
                  u32 suspect = 0;
                  if (request.pattern == Request::Contiguous) {
                    const u64 first = request.begin >> shift;
                    for (u32 i = 0; i < 32 * cells; i++)
                      suspect |=
                          times.mayRace((writes + first)[i], i / cells) | times.mayRace((reads + first)[i], i / cells);
                    if (suspect) return false;
                    for (u32 i = 0; i < 32 * cells; i++) (writes + first)[i] = times.now | i / cells;
                    return true;
                  }
                  // A tag from before this launch, or for shared memory from before the last barrier, needs no closer
                  // look.
                  const u32 recent = request.space == Space::Shared ? times.barrier : times.launch;
                  for (Lanes left = request.lanes; left; left &= left - 1) {
                    const u32 lane = firstLane(left), first = request.offsets[lane] >> shift;
                    for (u32 i = 0; i < cells; i++)
                      suspect |= std::max((writes + first)[i], (reads + first)[i]) >= recent;
                    if (suspect) return false;
                    std::fill_n(writes + first, u32(cells), times.now | lane);
                  }
                  return true;
                });
  if (!isDone) checkEachLane(request, access, times);
}

void Races::checkShared(const Request& request, Access access) {
  SharedRegion& region = static_cast<SharedRegion&>(*request.region);
  // Other blocks have shared memory of their own.
  Times times = times_;
  times.launch = times.block;
  const u32 begin = request.begin, end = request.end;
  u32 needsTags = region.untaggedCount == SharedRegion::kMostUntagged;
  if (access >= Access::Write) {
    for (u32 i = 0; i < region.untaggedCount; i++) needsTags |= (region.begins[i] < end) & (begin < region.ends[i]);
  }
  if (needsTags) {
    for (u32 i = 0; i < region.untaggedCount; i++) tagReads(region.untagged[i].request, region.untagged[i].times);
    region.untaggedCount = 0;
  }
  if (access >= Access::Write) {
    region.noteWrite(begin, end);
    return checkWrites(request, access, times);
  }
  bool isNearWrites = region.pendingCopies || (region.writtenBegin < end && begin < region.writtenEnd);
  if (isNearWrites && mayRaceWithWrites(request, times)) checkEachLane(request, access, times);
  u32 i = region.untaggedCount++;
  region.untagged[i].request = request;
  region.untagged[i].times = times;
  region.begins[i] = begin;
  region.ends[i] = end;
}

void Races::checkGlobal(const Request& request, Access access) {
  Allocation& allocation = static_cast<Allocation&>(*request.region);
  if (access >= Access::Write) {
    allocation.lastWrite = times_.now;
    return checkWrites(request, access, times_);
  }
  if (allocation.lastWrite >= times_.launch && (access == Access::ReadOnly || mayRaceWithWrites(request, times_))) {
    checkEachLane(request, access, times_);
  }
  tagReads(request, times_);
}

void Races::check(const Request& request, Access access) {
  hasAccessed_ = true;
  if (request.space == Space::Shared) checkShared(request, access);
  else checkGlobal(request, access);
}

void Races::beginCopy(const Request& request) {
  forEachLane(request.lanes, [&](int lane) {
    std::fill_n(request.region->writes.data() + (request.offsets[lane] >> cellShift_), request.bytes >> cellShift_,
                kPending);
    static_cast<SharedRegion*>(request.region)->pendingCopies++;
  });
}

void Races::endCopy(SharedRegion& region, u32 offset, u32 bytes, int lane) {
  hasAccessed_ = true;
  std::fill_n(region.writes.data() + (offset >> cellShift_), bytes >> cellShift_, times_.now | lane);
  region.noteWrite(offset, offset + bytes);
  region.pendingCopies--;
}

Touch Races::takeTouch(Allocation& allocation, u64& distinctBytes) const {
  Touch touch;
  const u32 *writes = allocation.writes.data(), *reads = allocation.reads.data(), launch = times_.launch;
  const u64 cellsInPage = u64(1) << (Allocation::kPageBits - cellShift_),
            cellCount = (allocation.size >> cellShift_) + 1;
  auto collect = [&](const u32* tags, u64 begin, u64 end, Ranges& ranges) {
    u32 count = 0;
    for (u64 cell = begin; cell < end; cell++) count += tags[cell] >= launch;
    if (count == end - begin) return extendRanges(ranges, begin << cellShift_, end << cellShift_);
    for (u64 cell = begin; count; cell++) {
      if (tags[cell] >= launch) count--, extendRanges(ranges, cell << cellShift_, (cell + 1) << cellShift_);
    }
  };
  for (u64 page = 0; page < allocation.touchedPages.size(); page++) {
    if (!std::exchange(allocation.touchedPages[page], 0)) continue;
    u64 begin = page * cellsInPage, end = std::min(begin + cellsInPage, cellCount);
    collect(reads, begin, end, touch.read);
    collect(writes, begin, end, touch.written);
    u32 count = 0;
    for (u64 cell = begin; cell < end; cell++) count += std::max(reads[cell], writes[cell]) >= launch;
    distinctBytes += u64(count) << cellShift_;
  }
  return touch;
}

}  // namespace standin
