// The machine that the stand-in pretends to be, and how it runs kernels. README.md lists the variables.
#pragma once

#include <set>
#include <vector>

#include "fault.h"

namespace standin {

constexpr u32 kDefaultSharedLimit = 48 * 1024;
constexpr u32 kMostThreads = 1024;
constexpr u32 kMostParameterBytes = 4096;

struct Pose {
  std::vector<int> cards;  // the physical number of each visible card
  int capability;          // 75 for 7.5
  int driver;              // 12040 for 12.4
  u64 memory, lostAfter, seed, sample;
  CUresult initError, graphError;
  bool idle, counting;
  std::set<std::string> whole;
  std::string reportPath;

  static Pose fromEnvironment();
  static int driverFromEnvironment();
  u32 sharedLimit() const;  // of a block, once raised
  int newestPtx() const;    // 84 for 8.4
  int attribute(CUdevice_attribute attribute) const;
};

extern Pose pose;

}  // namespace standin
