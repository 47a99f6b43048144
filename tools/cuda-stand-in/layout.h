// The two passes that follow decoding: one gives registers their rows, and one puts the code in order.
#pragma once

#include "kernel.h"

namespace standin {

// An operand before registers have rows.
struct Slot {
  enum Role { Source, Result, Predicate } role;
  u32 number;
};

struct Registers {
  struct Use {
    u32 instruction, position;
    Slot slot;
  };
  std::vector<bool> isWide;
  std::vector<Use> uses;  // in the code's order
};

// PTX names thousands of registers, at 128 bytes each a warp. Those that live within one basic block share
// rows, which keeps a warp in the processor's cache.
void assignRows(Kernel& kernel, const Registers& registers);

// A warp runs its earliest lanes first. With every loop in one piece and every other jump going forward,
// lanes that part at a branch then meet again as soon as they can, as they do on a card.
void orderBasicBlocks(std::vector<Instruction>& code);

}  // namespace standin
