// A module loaded on a card, and the kernels that have been asked for from it.
#pragma once

#include "counters.h"
#include "kernel.h"

namespace standin {

struct LoadedKernel {
  Kernel kernel;
  int card;
  u32 dynamicSharedLimit;
  KernelTotals* totals;

  void raiseSharedLimit(int bytes);
  // From either of cuLaunchKernel's two ways to give them.
  std::string packParameters(void** pointers, void** extra) const;
};

class Module {
 public:
  Module(const char* text, int card);
  LoadedKernel& kernel(const char* name);

 private:
  Ptx ptx_;
  int card_;
  std::map<Text, u64> globals_;
  std::map<Text, LoadedKernel> kernels_;
};

}  // namespace standin
