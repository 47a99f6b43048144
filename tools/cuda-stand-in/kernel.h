// A kernel once decoded: a flat list of instructions, each with the function that runs it on a whole warp.
#pragma once

#include <memory>

#include "ptx.h"

namespace standin {

struct Instruction;
struct Warp;

using Lanes = u32;  // one bit for each thread of a warp
constexpr Lanes kAllLanes = ~0u;
using Handler = void (*)(const Instruction&, Warp&, Lanes);

enum class Control : u8 {
  None,
  Branch,
  Exit,
  Collective,  // waits for the lanes that operand 0 names
  Barrier,     // waits for the block
};

enum class Space : u8 { Generic, Global, Shared, Local, Parameter };

// A predicate operand is twice its number, plus one if it is negated. Predicate 0 is always false.
constexpr u16 kFalse = 0, kTrue = 1;

struct alignas(64) Instruction {
  Handler run = nullptr;
  u16 guard = kTrue;
  Control control = Control::None;
  Space space = Space::Generic;
  u16 operands[15] = {};  // rows of the register file, or predicates
  u16 wideOperands = 0;   // a bit for each operand that is held in 64 bits
  Type type, sourceType;
  u8 count = 1;  // of values in a vector
  u8 mode = 0;   // the handler's own
  bool flushes = false, saturates = false;
  i32 offset = 0;  // added to an address
  u32 target = 0;  // of a branch
  u32 line = 0;

  bool isWide(int operand) const { return wideOperands >> operand & 1; }
};

enum class Special : u8 {
  ThreadX,
  ThreadY,
  ThreadZ,
  BlockX,
  BlockY,
  BlockZ,
  ThreadsX,
  ThreadsY,
  ThreadsZ,
  BlocksX,
  BlocksY,
  BlocksZ,
  Lane,
  LanesBelow,
  LanesUpTo,
  LanesAbove,
  LanesFrom,
  DynamicSharedBytes,
};

// Each shared variable has a stretch of addresses to itself, so that running off its end is out of bounds.
constexpr int kSharedSpacingBits = 19;

struct Kernel {
  struct Parameter {
    u32 offset, bytes;
  };
  struct Constant {
    u32 row;
    bool isWide;
    u64 value;
  };
  struct SpecialRegister {
    u32 row;
    Special which;
  };
  struct SharedVariable {
    Text name;
    u32 address, bytes;
    bool isDynamic;
  };

  const Ptx* ptx = nullptr;
  std::string name;
  std::vector<Instruction> code;
  std::vector<Parameter> parameters;
  std::vector<Constant> constants;
  std::vector<SpecialRegister> specials;
  std::vector<SharedVariable> shared;
  u32 rows = 0, predicates = 1;
  u32 parameterBytes = 0, staticSharedBytes = 0, localBytes = 0;
  u32 mostThreads = 0;
  u32 narrowestStore = 4;  // in bytes: races are tracked in cells of this size
};

// `globals` has the address of each of the module's .global and .const variables.
Kernel decodeKernel(const Ptx& ptx, const Function& function, const std::map<Text, u64>& globals);

}  // namespace standin
