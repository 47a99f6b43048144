// The counters that stand in for speed. README.md defines them.
#pragma once

#include <map>

#include "races.h"

namespace standin {

// Doubles, since sampled counts are scaled.
struct KernelCounters {
  double warpInstructions = 0;
  double sharedRequests = 0, sharedWavefronts = 0, sharedIdealWavefronts = 0;
  double globalBytesUsed = 0, globalSectors = 0;
  double distinctBytes = 0;

  void count(const Request& request, bool writes);
  void add(const KernelCounters& other, double scale = 1);
};

struct KernelTotals : KernelCounters {
  u64 launches = 0, blocks = 0;
};

struct Counters {
  u64 launches = 0, graphLaunches = 0, graphUpdates = 0, uploads = 0, uploadedBytes = 0, readBacks = 0,
      synchronisations = 0, allocations = 0, allocatedBytes = 0;
};

struct Report : Counters {
  std::map<std::string, KernelTotals> kernels;  // an entry stays where it is for good

  std::string json() const;
  void reset();
};

extern Report report;

}  // namespace standin
