// Turns a kernel's statements into instructions. This class knows names, scopes and control flow, and inlines
// calls. Each family of opcodes is decoded next to the code that runs it, through the public half.
#pragma once

#include <optional>
#include <unordered_map>

#include "kernel.h"
#include "layout.h"

namespace standin {

constexpr Type kWord{Type::Unsigned, 32}, kLong{Type::Unsigned, 64}, kPredicate{Type::Predicate, 1};

class Decoder {
 public:
  Decoder(const Ptx& ptx, const std::map<Text, u64>& globals) : ptx_(ptx), globals_(globals) {}
  Kernel decode(const Function& function);

  Text opcode() const { return opcode_; }
  // A modifier that nothing takes is an error.
  bool take(Text modifier);
  int takeOneOf(std::initializer_list<Text> modifiers);  // its position in the list, or -1
  Type takeType();
  void needs(int target, int version = 70) const;
  [[noreturn]] void refuse() const { refusePtx("this form of ", opcode_, " is not modelled"); }

  size_t operandCount() const { return statement_->operands.size(); }
  const Operand& operand(size_t index) const;
  void expectOperands(size_t count) const;

  // `element` picks from a list or a pair. Only loads, stores and conversions may use a register wider than
  // their type.
  Slot source(size_t index, Type type, size_t element = 0, bool mayBeWider = false);
  Slot result(size_t index, Type type, size_t element = 0, bool mayBeWider = false);
  Slot constant(u64 value, bool isWide = false);
  Slot newPredicate() { return {Slot::Predicate, 2 * kernel_.predicates++}; }

  struct Address {
    Slot base;
    i32 offset;
    Space space;
  };
  Address address(size_t index, Space space);
  void noteStore(u32 bytes) { kernel_.narrowestStore = std::min(kernel_.narrowestStore, bytes); }

  Instruction& emit(Handler run, const std::vector<Slot>& slots);

 private:
  struct Symbol {
    enum Kind { Register, Predicate, Address, SpecialRegister } kind;
    u64 value;  // the first register's number, or the address
    Space space = Space::Generic;
    u32 range = 0;
  };
  struct Jump {
    u32 instruction;
    Text label;
  };
  struct Scope {
    std::unordered_map<Text, Symbol> symbols;
    std::unordered_map<Text, u32> labels;
    std::unordered_map<Text, std::vector<Operand>> branchTargets;
    std::vector<Jump> jumps;
  };

  void decodeBody(const Function& function, Scope parameters);
  void decodeInstruction();
  bool decodeControl();
  void decodeCall();
  void decodeIndexedBranch();
  void jumpTo(Text label, u16 guard);
  void closeScope();
  Symbol declare(const Variable& variable);
  Symbol declareShared(const Variable& variable);
  Symbol lookUp(Text name);
  Slot slotOf(const Operand& operand, size_t element, Type type, bool mayBeWider);
  u32 newRegisters(u32 count, bool isWide);

  const Ptx& ptx_;
  const std::map<Text, u64>& globals_;
  Kernel kernel_;
  Registers registers_;
  std::vector<Scope> scopes_;
  std::vector<const Function*> callers_;
  std::map<Text, Symbol> moduleSymbols_;
  std::map<std::pair<u64, bool>, u32> constants_;

  const Statement* statement_ = nullptr;
  Text opcode_;
  std::vector<Text> modifiers_;
  u16 guard_ = kTrue;
};

// Each returns false if the opcode is not one of its own.
bool decodeFloating(Decoder& decoder);
bool decodeInteger(Decoder& decoder);
bool decodeComparison(Decoder& decoder);
bool decodeConversion(Decoder& decoder);
bool decodeAccess(Decoder& decoder);
bool decodeCollective(Decoder& decoder);
bool decodeTensorCore(Decoder& decoder);

}  // namespace standin
