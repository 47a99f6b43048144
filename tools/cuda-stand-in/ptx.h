// Parses PTX. Loading a module only finds its functions; a body is read when its kernel is first asked for.
#pragma once

#include <map>
#include <string_view>
#include <vector>

#include "fault.h"

namespace standin {

using Text = std::string_view;

struct Type {
  enum Kind : u8 { None, Bits, Unsigned, Signed, Float, BFloat, BFloatPair, Predicate } kind = None;
  u8 bits = 0;

  static Type named(Text name);  // of kind None if there is no such type
  bool isInteger() const { return kind == Bits || kind == Unsigned || kind == Signed; }
  u32 bytes() const { return bits / 8; }
};

// The bits of a number as PTX writes it: 12, -1, 0x1f, 0f3F800000, 0d3FF0000000000000 or 1.5.
u64 parseLiteral(Text text, Type type = {Type::Unsigned, 64});
bool isLiteral(Text text);

struct Variable {
  Text space, name;  // the space has its dot: ".shared"
  Type type;
  u32 alignment = 0;
  u64 bytes = 0;
  u32 range = 0;  // of `.reg .b32 %r<range>`
  bool isExtern = false;
  std::vector<Text> initialValues;
};

// `%r1`, `!%p1`, `%r1|%p1`, `{%f1, %f2}`, `(param0, param1)` or `[%rd1+16]`.
struct Operand {
  std::vector<Text> names;
  i64 offset = 0;
  bool isNegated = false, isList = false, isAddress = false;
};

struct Statement {
  enum Kind { Instruction, Label, BranchTargets, Declaration, Open, Close } kind = Instruction;
  u32 line = 0;
  Text word;  // the opcode with its modifiers, or the label
  Operand guard;
  std::vector<Operand> operands;
  std::vector<Variable> variables;
};

struct Function {
  Text name, body;
  u32 line = 0;
  bool isKernel = false;
  std::vector<Variable> results, parameters;
  u32 mostThreads = 0;  // from __launch_bounds__

  std::vector<Statement> statements() const;
};

// Everything parsed from a module points into its text.
struct Ptx {
  explicit Ptx(const char* source);
  Ptx(const Ptx&) = delete;

  Text lineAt(u32 line) const;

  const std::string text;
  int version = 0, target = 0;  // 70 for `.version 7.0`; 75 for `.target sm_75`
  std::map<Text, Function> functions;
  std::map<Text, Variable> variables;
};

}  // namespace standin
