#include "layout.h"

#include <algorithm>

namespace standin {
namespace {

constexpr u32 kNone = ~0u;

bool jumps(const Instruction& instruction) {
  return instruction.control == Control::Branch || instruction.control == Control::Exit;
}
bool fallsThrough(const Instruction& instruction) { return !jumps(instruction) || instruction.guard != kTrue; }

struct FlowGraph {
  std::vector<u32> blockOf;  // each instruction
  std::vector<u32> starts;   // of each block, and then the end of the code
  std::vector<std::vector<u32>> successors;

  explicit FlowGraph(const std::vector<Instruction>& code) {
    std::vector<bool> isStart(code.size() + 1);
    isStart[0] = true;
    for (u32 i = 0; i < code.size(); i++) {
      if (jumps(code[i])) isStart[i + 1] = true;
      if (code[i].control == Control::Branch) isStart[code[i].target] = true;
    }
    for (u32 i = 0; i < code.size(); i++) {
      if (isStart[i]) starts.push_back(i);
      blockOf.push_back(starts.size() - 1);
    }
    successors.resize(starts.size());
    starts.push_back(code.size());
    for (u32 block = 0; block < successors.size(); block++) {
      const Instruction& last = code[starts[block + 1] - 1];
      if (last.control == Control::Branch) successors[block].push_back(blockOf[last.target]);
      if (fallsThrough(last)) successors[block].push_back(block + 1);
    }
  }
};

// Bourdoncle's weak topological order, built from the back.
class BlockOrder {
 public:
  explicit BlockOrder(const FlowGraph& graph) : graph_(graph), depth_(graph.successors.size()) { visit(0); }
  std::vector<u32> blocks() const { return {reversed_.rbegin(), reversed_.rend()}; }

 private:
  // Returns the least depth of the unfinished blocks that this one leads to.
  u32 visit(u32 block) {
    stack_.push_back(block);
    u32 head = depth_[block] = ++visits_;
    bool isInLoop = false;
    for (u32 next : graph_.successors[block]) {
      u32 reached = depth_[next] ? depth_[next] : visit(next);
      if (reached <= head) head = reached, isInLoop = true;
    }
    if (head != depth_[block]) return head;
    depth_[block] = kNone;
    for (; stack_.back() != block; stack_.pop_back()) depth_[stack_.back()] = 0;
    stack_.pop_back();
    for (u32 next : graph_.successors[block]) {
      if (isInLoop && !depth_[next]) visit(next);
    }
    reversed_.push_back(block);
    return head;
  }

  const FlowGraph& graph_;
  std::vector<u32> depth_, stack_, reversed_;
  u32 visits_ = 0;
};

struct Lifetime {
  u32 first = kNone, last = 0;
  bool isTemporary = false;
};

std::vector<Lifetime> lifetimesOf(const std::vector<Instruction>& code, const Registers& registers) {
  FlowGraph graph(code);
  std::vector<Lifetime> lifetimes(registers.isWide.size());
  for (const Registers::Use& use : registers.uses) {
    Lifetime& life = lifetimes[use.slot.number];
    if (life.first == kNone) life = {use.instruction, 0, code[use.instruction].guard == kTrue};
    bool needsOldValue = use.instruction == life.first && use.slot.role == Slot::Source;
    if (needsOldValue || graph.blockOf[use.instruction] != graph.blockOf[life.first]) life.isTemporary = false;
    life.last = use.instruction;
  }
  return lifetimes;
}

}  // namespace

void assignRows(Kernel& kernel, const Registers& registers) {
  std::vector<Lifetime> lifetimes = lifetimesOf(kernel.code, registers);
  std::vector<u32> rowOf(lifetimes.size(), kNone), freeRows[2];
  auto assign = [&](u32 number) {
    if (rowOf[number] != kNone) return rowOf[number];
    std::vector<u32>& spare = freeRows[registers.isWide[number]];
    if (lifetimes[number].isTemporary && !spare.empty()) {
      rowOf[number] = spare.back();
      spare.pop_back();
    } else {
      rowOf[number] = kernel.rows;
      kernel.rows += 1 + registers.isWide[number];
    }
    return rowOf[number];
  };
  const std::vector<Registers::Use>& uses = registers.uses;
  for (size_t begin = 0, end = 0; begin < uses.size();) {
    u32 at = uses[begin].instruction;
    for (; end < uses.size() && uses[end].instruction == at; end++) {
      kernel.code[at].operands[uses[end].position] = assign(uses[end].slot.number);
    }
    for (; begin < end; begin++) {
      u32 number = uses[begin].slot.number;
      if (!lifetimes[number].isTemporary || lifetimes[number].last != at) continue;
      lifetimes[number].isTemporary = false;
      freeRows[registers.isWide[number]].push_back(rowOf[number]);
    }
  }
  for (Kernel::Constant& constant : kernel.constants) constant.row = assign(constant.row);
  for (Kernel::SpecialRegister& special : kernel.specials) special.row = assign(special.row);
  if (kernel.rows > UINT16_MAX) refusePtx("too many registers");
}

void orderBasicBlocks(std::vector<Instruction>& code) {
  FlowGraph graph(code);
  std::vector<u32> order = BlockOrder(graph).blocks(), newStarts(graph.starts.size());
  std::vector<Instruction> ordered;
  for (size_t i = 0; i < order.size(); i++) {
    u32 block = order[i], end = graph.starts[block + 1];
    newStarts[block] = ordered.size();
    ordered.insert(ordered.end(), code.begin() + graph.starts[block], code.begin() + end);
    if (fallsThrough(code[end - 1]) && (i + 1 == order.size() || order[i + 1] != block + 1)) {
      Instruction& branch = ordered.emplace_back();
      branch.control = Control::Branch;
      branch.target = end;
      branch.line = code[end - 1].line;
    }
  }
  for (Instruction& instruction : ordered) {
    if (instruction.control == Control::Branch) instruction.target = newStarts[graph.blockOf[instruction.target]];
  }
  code = std::move(ordered);
}

}  // namespace standin
