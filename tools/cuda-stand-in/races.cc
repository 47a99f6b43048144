#include "races.h"

#include <algorithm>
#include <utility>

#include "warp.h"

namespace standin {
namespace {

// One clock for all launches, so that tags need no clearing between them.
u32 latestTime = 0;
constexpr u32 kRestartAfter = 1u << 29;

void extendRanges(Ranges& ranges, u64 begin, u64 end) {
  if (!ranges.empty() && ranges.back().end == begin)
    ranges.back().end = end;
  else
    ranges.push_back({begin, end});
}

}  // namespace

u32 Races::tick() {
  if (latestTime >= kPending - 2 * kTick) fail(CUDA_ERROR_LAUNCH_TIMEOUT, "the launch is too long for the stand-in");
  hasAccessed_ = false;
  return now_ = latestTime += kTick;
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
  blocks_.push_back({now_, {}});
}

void Races::passBarrier() { times_.barrier = tick(); }
void Races::beginWarp() { times_.warp = times_.sync = tick(); }
void Races::fence() { lastFence_ = tick(); }

void Races::synchroniseLanes(Lanes lanes, bool isWholeWarp) {
  if (hasAccessed_) tick();
  if (isWholeWarp) {
    times_.sync = now_;
    return;
  }
  forEachLane(lanes, [&](int lane) {
    for (int other = 0; other < 32; other++)
      syncedAt_[lane][other] = lanes & kLaneBit[other] ? now_ : syncedAt_[lane][other];
  });
}

// It covers what came before the block's last fence, in this warp or before the last barrier.
void Races::passAtomic(u64 address) {
  Handover handover{address, now_, std::min(lastFence_, times_.barrier), times_.warp, lastFence_};
  std::vector<Handover>& handovers = blocks_.back().handovers;
  if (handovers.empty() || handovers.back().address != address || handovers.back().time != now_)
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

// Other blocks have shared memory of their own.
Races::Times Races::timesFor(Space space) const {
  Times times = times_;
  if (space == Space::Shared) times.launch = times.block;
  return times;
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
      if (access < Access::Write) {
        reads[cell] = times.afterRead(reads[cell], now_, lane);
        continue;
      }
      if (times.mayRace(reads[cell], lane)) judge(request, lane, access, reads[cell], false, times);
      bool keepsEarlierAtomic = access == Access::Atomic && written & kMarked && times.isOtherWarp(written);
      if (!keepsEarlierAtomic) writes[cell] = now_ | lane | (access == Access::Atomic ? kMarked : 0);
    }
  });
}

// The quick paths return false, having changed nothing, if they see something that needs a closer look.
template <int Cells>
bool Races::tagReads(const Request& request, const Times& given) {
  const Times times = given;
  const u32 now = now_, shift = cellShift_;
  const Region& region = *request.region;
  const u32* __restrict writes = region.writes.data();
  u32* __restrict reads = region.reads.data();
  bool hasOtherBlocks = times.launch != times.block;
  if (region.pendingCopies || region.lastWrite >= (hasOtherBlocks ? times.launch : times.barrier)) {
    u32 suspect = 0;
    if (request.pattern == Request::Contiguous) {
      const u32* cells = writes + (request.offsets[0] >> shift);
      for (u32 i = 0; i < 32 * Cells; i++) suspect |= times.mayRace(cells[i], i / Cells);
    } else {
      alignas(64) u32 tags[32 * Cells];
      for (int lane = 0; lane < 32; lane++)
        memcpy(tags + lane * Cells, writes + (request.offsets[lane] >> shift), 4 * Cells);
      for (u32 i = 0; i < 32 * Cells; i++) suspect |= times.mayRace(tags[i], i / Cells) & (request.lanes >> i / Cells);
    }
    if (suspect & 1) return false;
  }
  if (request.pattern == Request::Contiguous) {
    u32* cells = reads + (request.offsets[0] >> shift);
    for (u32 i = 0; i < 32 * Cells; i++) cells[i] = times.afterRead(cells[i], now, i / Cells);
  } else if (request.pattern == Request::Uniform) {
    u32* cells = reads + (request.offsets[0] >> shift);
    u32 several = request.lanes & (request.lanes - 1) ? kMarked : 0;
    for (u32 i = 0; i < Cells; i++) cells[i] = times.afterRead(cells[i], now | several, firstLane(request.lanes));
  } else {
    forEachLane(request.lanes, [&](int lane) {
      u32* cells = reads + (request.offsets[lane] >> shift);
      for (u32 i = 0; i < Cells; i++) cells[i] = times.afterRead(cells[i], now, lane);
    });
  }
  return true;
}

template <int Cells>
bool Races::tagContiguousWrites(const Request& request, const Times& given) {
  const Times times = given;
  const u32 now = now_;
  u32* __restrict writes = request.region->writes.data() + (request.offsets[0] >> cellShift_);
  const u32* __restrict reads = request.region->reads.data() + (request.offsets[0] >> cellShift_);
  u32 suspect = 0;
  for (u32 i = 0; i < 32 * Cells; i++)
    suspect |= times.mayRace(writes[i], i / Cells) | times.mayRace(reads[i], i / Cells);
  if (suspect) return false;
  for (u32 i = 0; i < 32 * Cells; i++) writes[i] = now | i / Cells;
  return true;
}

void Races::check(const Request& request, Access access) {
  hasAccessed_ = true;
  const Times times = timesFor(request.space);
  u32 cells = request.bytes >> cellShift_;
  bool isDone = false;
  if (access == Access::Read || (access == Access::ReadOnly && request.region->lastWrite < times.launch)) {
    isDone = cells == 1   ? tagReads<1>(request, times)
             : cells == 2 ? tagReads<2>(request, times)
                          : cells == 4 && tagReads<4>(request, times);
  } else if (access == Access::Write && request.pattern == Request::Contiguous) {
    isDone = cells == 1   ? tagContiguousWrites<1>(request, times)
             : cells == 2 ? tagContiguousWrites<2>(request, times)
                          : cells == 4 && tagContiguousWrites<4>(request, times);
  }
  if (!isDone) checkEachLane(request, access, times);
  if (access >= Access::Write) request.region->lastWrite = now_;
}

void Races::beginCopy(const Request& request) {
  forEachLane(request.lanes, [&](int lane) {
    std::fill_n(request.region->writes.data() + (request.offsets[lane] >> cellShift_), request.bytes >> cellShift_,
                kPending);
    request.region->pendingCopies++;
  });
}

void Races::endCopy(Region& region, u32 offset, u32 bytes, int lane) {
  hasAccessed_ = true;
  std::fill_n(region.writes.data() + (offset >> cellShift_), bytes >> cellShift_, now_ | lane);
  region.lastWrite = now_;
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
