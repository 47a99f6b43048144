#include "counters.h"

#include <algorithm>

#include "pose.h"
#include "warp.h"

namespace standin {

Report report;

namespace {

// Whether each active lane has the address of the active lane `distance` away, in blocks of twice that.
bool isSharedInPairs(const Request& request, int distance) {
  return !(request.lanes & lanesWhere([&](int lane) {
             return request.lanes >> (lane ^ distance) & 1 && request.offsets[lane] != request.offsets[lane ^ distance];
           }));
}

// Shared memory serves 128 bytes at once, so 64-bit accesses go by half warps and 128-bit ones by quarters.
// Loads whose lanes share addresses in pairs go in groups twice that size. A group takes as many wavefronts
// as its fullest bank has distinct words.
void countWavefronts(KernelCounters& counters, const Request& request, bool writes) {
  u32 unit = std::max(4u, request.bytes), groupSize = 128 / unit;
  if (unit > 4 && !writes && (isSharedInPairs(request, 1) || isSharedInPairs(request, 2))) groupSize *= 2;
  counters.sharedRequests++;
  for (u32 first = 0; first < 32; first += groupSize) {
    u64 seen[32];
    u32 seenCount = 0, inBank[32] = {}, fullest = 0;
    forEachLane(request.lanes & kAllLanes >> (32 - groupSize) << first, [&](int lane) {
      u64 item = request.offsets[lane] / unit;
      if (std::count(seen, seen + seenCount, item)) return;
      seen[seenCount++] = item;
      fullest = std::max(fullest, ++inBank[item % (128 / unit)]);
    });
    counters.sharedWavefronts += fullest;
    counters.sharedIdealWavefronts += seenCount > 0;
  }
}

void countSectors(KernelCounters& counters, const Request& request) {
  u64 offsets[32];
  std::copy_n(request.offsets, 32, offsets);
  std::sort(offsets, offsets + 32);
  int distinct = std::unique(offsets, offsets + 32) - offsets;
  counters.globalBytesUsed += distinct * request.bytes;
  for (int i = 0; i < distinct; i++) counters.globalSectors += i == 0 || offsets[i] / 32 != offsets[i - 1] / 32;
}

}  // namespace

void KernelCounters::count(const Request& request, bool writes) {
  if (request.space == Space::Shared) countWavefronts(*this, request, writes);
  else countSectors(*this, request);
}

void KernelCounters::add(const KernelCounters& other, double scale) {
  warpInstructions += scale * other.warpInstructions;
  sharedRequests += scale * other.sharedRequests;
  sharedWavefronts += scale * other.sharedWavefronts;
  sharedIdealWavefronts += scale * other.sharedIdealWavefronts;
  globalBytesUsed += scale * other.globalBytesUsed;
  globalSectors += scale * other.globalSectors;
  distinctBytes += scale * other.distinctBytes;
}

std::string Report::json() const {
  std::ostringstream text;
  auto field = [&](const char* name, double value) { text << ",\"" << name << "\":" << u64(value + 0.5); };
  text << "{\"launches\":" << launches;
  field("graphLaunches", graphLaunches);
  field("graphUpdates", graphUpdates);
  field("uploads", uploads);
  field("uploadedBytes", uploadedBytes);
  field("readBacks", readBacks);
  field("synchronisations", synchronisations);
  field("allocations", allocations);
  field("allocatedBytes", allocatedBytes);
  text << ",\"kernels\":{";
  const char* separator = "";
  for (const auto& [name, totals] : kernels) {
    if (!totals.launches) continue;
    text << separator << '"' << name << "\":{\"launches\":" << totals.launches;
    field("blocks", totals.blocks);
    field("warpInstructions", totals.warpInstructions);
    if (pose.counting) {
      field("sharedRequests", totals.sharedRequests);
      field("sharedWavefronts", totals.sharedWavefronts);
      field("sharedIdealWavefronts", totals.sharedIdealWavefronts);
      field("globalBytesUsed", totals.globalBytesUsed);
      field("globalSectors", totals.globalSectors);
      field("distinctBytes", totals.distinctBytes);
    }
    text << '}';
    separator = ",";
  }
  text << "}}";
  return text.str();
}

void Report::reset() {
  static_cast<Counters&>(*this) = {};
  for (auto& [name, totals] : kernels) totals = {};
}

}  // namespace standin
