// Element-wise programs over strided arrays. src/primitives/program.ts describes the instructions.
#pragma once

#include <vector>

#include "array.h"

namespace millrace {

constexpr int kMostAxes = 6, kMostSlots = 64, kOpcodes = 20, kIntegerOpcodes = 9;

struct Operand {
  Array array;  // with no data for a constant
  double constant;
  Index slot, offset, strides[kMostAxes];
};

struct Instruction {
  int opcode, result, a, b, c;

  explicit Instruction(uint32_t word)
      : opcode(word & 63), result(word >> 6 & 63), a(word >> 12 & 63), b(word >> 18 & 63), c(word >> 24 & 63) {}
};

struct Evaluation {
  bool inIntegers;
  Index slots, axes, lengths[kMostAxes];  // at least one axis, innermost first
  std::vector<Instruction> code;
  std::vector<Operand> inputs, outputs;
};

void evaluate(const Evaluation& job);

}  // namespace millrace
