#include "decoder.h"

#include <algorithm>
#include <utility>

#include "lanewise.h"
#include "pose.h"

namespace standin {
namespace {

constexpr Text kReturnLabel = "(return)";

u32 reserve(u32& used, const Variable& variable) {
  u32 start = (used + variable.alignment - 1) / variable.alignment * variable.alignment;
  used = start + variable.bytes;
  return start;
}

std::optional<Special> specialNamed(Text name) {
  static constexpr Text names[] = {
      "%tid.x",  "%tid.y",       "%tid.z",       "%ctaid.x",     "%ctaid.y",     "%ctaid.z",
      "%ntid.x", "%ntid.y",      "%ntid.z",      "%nctaid.x",    "%nctaid.y",    "%nctaid.z",
      "%laneid", "%lanemask_lt", "%lanemask_le", "%lanemask_gt", "%lanemask_ge", "%dynamic_smem_size"};
  auto found = std::find(std::begin(names), std::end(names), name);
  if (found == std::end(names)) return {};
  return Special(found - names);
}

bool isEqual(u32 a, u32 b) { return a == b; }

void trap(const Instruction&, Warp&, Lanes lanes) {
  failLane(firstLane(lanes), CUDA_ERROR_LAUNCH_FAILED, "a trap or a failed assertion");
}

}  // namespace

Kernel decodeKernel(const Ptx& ptx, const Function& function, const std::map<Text, u64>& globals) {
  try {
    return Decoder(ptx, globals).decode(function);
  } catch (Fault& fault) {
    fail(fault.status, "kernel ", function.name, ": ", fault.message);
  }
}

Kernel Decoder::decode(const Function& function) {
  kernel_.ptx = &ptx_;
  kernel_.name = function.name;
  kernel_.mostThreads = function.mostThreads ? function.mostThreads : kMostThreads;
  Scope parameters;
  for (const Variable& parameter : function.parameters) {
    u32 offset = reserve(kernel_.parameterBytes, parameter);
    kernel_.parameters.push_back({offset, u32(parameter.bytes)});
    parameters.symbols[parameter.name] = {Symbol::Address, offset, Space::Parameter};
  }
  if (kernel_.parameterBytes > kMostParameterBytes) {
    refusePtx(kernel_.parameterBytes, " bytes of parameters, of at most ", kMostParameterBytes);
  }
  decodeBody(function, std::move(parameters));
  kernel_.code.emplace_back().control = Control::Exit;
  kernel_.code.back().line = function.line;
  if (kernel_.staticSharedBytes > kDefaultSharedLimit) {
    refusePtx(kernel_.staticSharedBytes, " bytes of static shared memory, of at most ", kDefaultSharedLimit);
  }
  if (kernel_.predicates > UINT16_MAX / 2) refusePtx("too many predicates");
  assignRows(kernel_, registers_);
  orderBasicBlocks(kernel_.code);
  return std::move(kernel_);
}

void Decoder::decodeBody(const Function& function, Scope parameters) {
  if (std::count(callers_.begin(), callers_.end(), &function)) refusePtx("recursion is not modelled");
  callers_.push_back(&function);
  std::vector<Scope> callersScopes = std::exchange(scopes_, {std::move(parameters)});
  const Statement* call = statement_;
  for (const Statement& statement : function.statements()) {
    statement_ = &statement;
    try {
      switch (statement.kind) {
        case Statement::Open: scopes_.emplace_back(); break;
        case Statement::Close: closeScope(); break;
        case Statement::Label: scopes_.back().labels[statement.word] = kernel_.code.size(); break;
        case Statement::BranchTargets: scopes_.back().branchTargets[statement.word] = statement.operands; break;
        case Statement::Instruction: decodeInstruction(); break;
        case Statement::Declaration:
          for (const Variable& variable : statement.variables)
            scopes_.back().symbols[variable.name] = declare(variable);
      }
    } catch (Fault& fault) {
      fail(fault.status, fault.message, "\n  at PTX line ", statement.line, ": ", ptx_.lineAt(statement.line));
    }
  }
  for (const Jump& jump : scopes_.back().jumps) {
    if (jump.label != kReturnLabel) refusePtx("unknown label ", jump.label);
    kernel_.code[jump.instruction].target = kernel_.code.size();
  }
  statement_ = call;
  scopes_ = std::move(callersScopes);
  callers_.pop_back();
}

void Decoder::closeScope() {
  Scope closed = std::move(scopes_.back());
  scopes_.pop_back();
  for (const Jump& jump : closed.jumps) {
    auto label = closed.labels.find(jump.label);
    if (label == closed.labels.end()) scopes_.back().jumps.push_back(jump);
    else kernel_.code[jump.instruction].target = label->second;
  }
}

void Decoder::decodeInstruction() {
  Text word = statement_->word;
  opcode_ = word.substr(0, word.find('.'));
  modifiers_.clear();
  for (size_t dot = word.find('.'); dot != Text::npos;) {
    size_t next = word.find('.', dot + 1);
    modifiers_.push_back(word.substr(dot + 1, next - dot - 1));
    dot = next;
  }
  guard_ = statement_->guard.names.empty() ? kTrue : slotOf(statement_->guard, 0, kPredicate, false).number;
  bool isKnown = decodeFloating(*this) || decodeAccess(*this) || decodeComparison(*this) || decodeConversion(*this) ||
                 decodeInteger(*this) || decodeCollective(*this) || decodeTensorCore(*this) || decodeControl();
  if (!isKnown) refusePtx("unknown instruction ", word);
  if (!modifiers_.empty()) refusePtx("unknown modifier .", modifiers_[0]);
}

bool Decoder::decodeControl() {
  take("uni");
  if (opcode_ == "bra") jumpTo(operand(0).names.at(0), guard_);
  else if (opcode_ == "ret" && callers_.size() > 1) jumpTo(kReturnLabel, guard_);
  else if (opcode_ == "ret" || opcode_ == "exit") emit(nullptr, {}).control = Control::Exit;
  else if (opcode_ == "trap") emit(trap, {});
  else if (opcode_ == "call") decodeCall();
  else if (opcode_ == "brx" && take("idx")) decodeIndexedBranch();
  else return false;
  return true;
}

void Decoder::jumpTo(Text label, u16 guard) {
  scopes_.back().jumps.push_back({u32(kernel_.code.size()), label});
  Instruction& branch = emit(nullptr, {});
  branch.control = Control::Branch;
  branch.guard = guard;
}

void Decoder::decodeIndexedBranch() {
  auto targets = scopes_.back().branchTargets.find(operand(1).names.at(0));
  if (guard_ != kTrue || targets == scopes_.back().branchTargets.end()) refuse();
  Slot isChosen = newPredicate();
  for (size_t i = 0; i < targets->second.size(); i++) {
    emit(lanewise<isEqual>, {isChosen, source(0, kWord), constant(i)});
    jumpTo(targets->second[i].names.at(0), isChosen.number);
  }
  emit(trap, {});
}

// Arguments and results live in the caller's local memory, under the callee's names for them.
void Decoder::decodeCall() {
  size_t nameAt = operand(0).isList;
  Text name = operand(nameAt).names.at(0);
  if (name == "__assertfail") return void(emit(trap, {}));
  auto callee = ptx_.functions.find(name);
  if (callee == ptx_.functions.end()) refusePtx("the module does not define ", name);
  if (guard_ != kTrue) refuse();
  Scope scope;
  auto bind = [&](const std::vector<Variable>& variables, size_t index) {
    for (size_t i = 0; i < variables.size(); i++) scope.symbols[variables[i].name] = lookUp(operand(index).names.at(i));
  };
  bind(callee->second.results, 0);
  bind(callee->second.parameters, nameAt + 1);
  std::vector<Text> modifiers = modifiers_;
  decodeBody(callee->second, std::move(scope));
  modifiers_ = modifiers;
}

u32 Decoder::newRegisters(u32 count, bool isWide) {
  registers_.isWide.insert(registers_.isWide.end(), count, isWide);
  return registers_.isWide.size() - count;
}

Decoder::Symbol Decoder::declare(const Variable& variable) {
  if (variable.space == ".shared") return declareShared(variable);
  if (variable.space == ".local" || variable.space == ".param") {
    return {Symbol::Address, reserve(kernel_.localBytes, variable), Space::Local};
  }
  if (variable.space != ".reg") {
    if (!globals_.count(variable.name)) refusePtx(variable.name, " must be declared outside functions");
    return {Symbol::Address, globals_.at(variable.name), Space::Global};
  }
  u32 count = std::max(1u, variable.range);
  if (variable.type.kind != Type::Predicate) {
    return {Symbol::Register, newRegisters(count, variable.type.bits == 64), Space::Generic, variable.range};
  }
  kernel_.predicates += count;
  return {Symbol::Predicate, kernel_.predicates - count, Space::Generic, variable.range};
}

// A variable is aligned as it asks to be and no better. All extern arrays are the launch's dynamic memory.
Decoder::Symbol Decoder::declareShared(const Variable& variable) {
  for (const Kernel::SharedVariable& known : kernel_.shared) {
    bool isSame = variable.isExtern ? known.isDynamic : known.name.data() == variable.name.data();
    if (isSame) return {Symbol::Address, known.address, Space::Shared};
  }
  u32 alignment = std::max(variable.alignment, variable.isExtern ? 16u : 4u);
  u32 address = ((kernel_.shared.size() + 1) << kSharedSpacingBits) + alignment;
  kernel_.shared.push_back({variable.name, address, u32(variable.bytes), variable.isExtern});
  reserve(kernel_.staticSharedBytes, variable);
  return {Symbol::Address, address, Space::Shared};
}

Decoder::Symbol Decoder::lookUp(Text name) {
  Text stem = name.substr(0, name.find_last_not_of("0123456789") + 1);
  u32 number = 0;
  for (char digit : name.substr(stem.size())) number = number * 10 + (digit - '0');
  for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
    auto found = scope->symbols.find(stem);
    if (found != scope->symbols.end() && number < found->second.range)
      return {found->second.kind, found->second.value + number};
    found = scope->symbols.find(name);
    if (found != scope->symbols.end()) return found->second;
  }
  if (moduleSymbols_.count(name)) return moduleSymbols_.at(name);
  if (ptx_.variables.count(name)) return moduleSymbols_[name] = declare(ptx_.variables.at(name));
  std::optional<Special> special = specialNamed(name);
  if (!special) refusePtx("unknown name ", name);
  kernel_.specials.push_back({newRegisters(1, false), *special});
  return moduleSymbols_[name] = {Symbol::SpecialRegister, kernel_.specials.back().row};
}

bool Decoder::take(Text modifier) {
  auto found = std::find(modifiers_.begin(), modifiers_.end(), modifier);
  return found != modifiers_.end() && (modifiers_.erase(found), true);
}

int Decoder::takeOneOf(std::initializer_list<Text> modifiers) {
  for (const Text& modifier : modifiers) {
    if (take(modifier)) return &modifier - modifiers.begin();
  }
  return -1;
}

Type Decoder::takeType() {
  for (Text modifier : modifiers_) {
    Type type = Type::named(modifier);
    if (!type.kind) continue;
    if (type.kind == Type::BFloat || type.kind == Type::BFloatPair) needs(80);
    take(modifier);
    return type;
  }
  refusePtx("unknown instruction ", statement_->word);
}

void Decoder::needs(int target, int version) const {
  if (ptx_.target < target)
    refusePtx(statement_->word, " needs sm_", target, ", and the module is for sm_", ptx_.target);
  if (ptx_.version < version) refusePtx(statement_->word, " needs PTX ", version / 10, ".", version % 10);
}

const Operand& Decoder::operand(size_t index) const {
  if (index >= operandCount()) refusePtx("too few operands");
  return statement_->operands[index];
}

void Decoder::expectOperands(size_t count) const {
  if (operandCount() != count) refusePtx("expected ", count, " operands");
}

Slot Decoder::constant(u64 value, bool isWide) {
  auto [entry, isNew] = constants_.try_emplace({value, isWide});
  if (isNew) {
    entry->second = newRegisters(1, isWide);
    kernel_.constants.push_back({entry->second, isWide, value});
  }
  return {Slot::Source, entry->second};
}

Slot Decoder::slotOf(const Operand& operand, size_t element, Type type, bool mayBeWider) {
  if (element >= operand.names.size()) refusePtx("too few values in a list");
  Text name = operand.names[element];
  bool isWide = type.bits == 64, isPredicate = type.kind == Type::Predicate;
  if (name == "_") return isPredicate ? newPredicate() : Slot{Slot::Source, newRegisters(1, isWide)};
  if (name == "WARP_SZ") return constant(32, isWide);
  if (isLiteral(name)) {
    u64 value = parseLiteral(name, type);
    return isPredicate ? Slot{Slot::Predicate, value ? kTrue : kFalse} : constant(value, isWide);
  }
  Symbol symbol = lookUp(name);
  if (isPredicate != (symbol.kind == Symbol::Predicate)) refusePtx(name, " has the wrong type");
  if (isPredicate) return {Slot::Predicate, u32(2 * symbol.value + operand.isNegated)};
  if (symbol.kind == Symbol::Address) return constant(symbol.value + operand.offset, isWide);
  if (registers_.isWide[symbol.value] != isWide && (isWide || !mayBeWider)) refusePtx(name, " has the wrong width");
  return {Slot::Source, u32(symbol.value)};
}

Slot Decoder::source(size_t index, Type type, size_t element, bool mayBeWider) {
  if (operand(index).isAddress) refuse();
  return slotOf(operand(index), element, type, mayBeWider);
}

Slot Decoder::result(size_t index, Type type, size_t element, bool mayBeWider) {
  Slot slot = source(index, type, element, mayBeWider);
  if (isLiteral(operand(index).names[element])) refusePtx("a result must be a register");
  if (slot.role == Slot::Source) slot.role = Slot::Result;
  return slot;
}

Decoder::Address Decoder::address(size_t index, Space space) {
  const Operand& given = operand(index);
  if (!given.isAddress || given.offset != i32(given.offset)) refusePtx("expected an address with a 32-bit offset");
  Text name = given.names[0];
  if (isLiteral(name)) return {constant(parseLiteral(name), true), i32(given.offset), space};
  Symbol symbol = lookUp(name);
  if (symbol.kind == Symbol::Address) return {constant(symbol.value, true), i32(given.offset), symbol.space};
  if (symbol.kind != Symbol::Register) refusePtx(name, " has the wrong type");
  return {{Slot::Source, u32(symbol.value)}, i32(given.offset), space};
}

Instruction& Decoder::emit(Handler run, const std::vector<Slot>& slots) {
  Instruction& instruction = kernel_.code.emplace_back();
  instruction.run = run;
  instruction.guard = guard_;
  instruction.line = statement_->line;
  for (u32 i = 0; i < slots.size(); i++) {
    if (slots[i].role == Slot::Predicate) {
      instruction.operands[i] = slots[i].number;
    } else {
      registers_.uses.push_back({u32(kernel_.code.size() - 1), i, slots[i]});
      instruction.wideOperands |= registers_.isWide[slots[i].number] << i;
    }
  }
  return instruction;
}

}  // namespace standin
