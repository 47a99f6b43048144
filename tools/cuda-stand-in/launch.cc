#include "launch.h"

#include <algorithm>
#include <cfenv>

#include <random>
#include <utility>

#include "pose.h"
#include "warp.h"

namespace standin {
namespace {

std::string describe(Extent extent) { return join("(", extent.x, ", ", extent.y, ", ", extent.z, ")"); }

// The caller's thread may flush subnormals or round another way, and a card does neither.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    fegetenv(&callers_);
    fesetenv(FE_DFL_ENV);
  }
  ~DefaultArithmetic() { fesetenv(&callers_); }

 private:
  fenv_t callers_;
};

class Grid {
 public:
  Grid(const Launch& launch, Footprint& footprint);
  KernelCounters run(std::vector<u64> blocks);

 private:
  void runBlock(Extent position);
  void startWarp(Warp& warp);
  void runToBarrier();
  u32 special(Special which, u32 thread) const;

  const Launch& launch_;
  const Kernel& kernel_;
  const u8 fresh_ = pose.sample ? 0 : kPoison;
  Machine machine_;
  std::unique_ptr<Row[]> rows_;
  std::vector<Lanes> predicates_;
  std::vector<Warp> warps_;
  std::vector<Warp*> warpOrder_;
  Extent position_{};
};

std::mt19937_64& shuffler() {
  static std::mt19937_64 generator(pose.seed);
  return generator;
}

Grid::Grid(const Launch& launch, Footprint& footprint)
    : launch_(launch), kernel_(*launch.kernel), machine_(footprint), warps_((launch.block.count() + 31) / 32) {
  machine_.races.beginLaunch(kernel_.narrowestStore, !pose.sample);
  machine_.parameters.fill(0, launch.parameters.size(), 0);
  launch.parameters.copy(machine_.parameters.bytes.data(), launch.parameters.size());
  machine_.shared = std::vector<SharedRegion>(kernel_.shared.size());
  machine_.localBytes = kernel_.localBytes;
  rows_.reset(new Row[warps_.size() * kernel_.rows]);
  memset(rows_.get(), kPoison, warps_.size() * kernel_.rows * sizeof(Row));
  predicates_.resize(warps_.size() * kernel_.predicates);
  for (u32 index = 0; index < warps_.size(); index++) {
    Warp& warp = warps_[index];
    warp.rows = rows_.get() + index * kernel_.rows;
    warp.predicates = predicates_.data() + index * kernel_.predicates;
    warp.machine = &machine_;
    warp.index = index;
    warp.members = lanesWhere([&](int lane) { return 32 * index + lane < launch.block.count(); });
    for (const Kernel::Constant& constant : kernel_.constants) {
      if (constant.isWide) std::fill_n(warp.row<u64>(constant.row), 32, constant.value);
      else std::fill_n(warp.row<u32>(constant.row), 32, constant.value);
    }
    for (auto [row, which] : kernel_.specials) {
      for (u32 lane = 0; lane < 32; lane++) warp.row<u32>(row)[lane] = special(which, 32 * index + lane);
    }
    warpOrder_.push_back(&warp);
  }
}

u32 Grid::special(Special which, u32 thread) const {
  const Extent &block = launch_.block, &grid = launch_.grid, own = block.position(thread);
  u32 bit = 1u << thread % 32;
  // In the order of the enumeration.
  u32 values[] = {own.x,       own.y,   own.z,       position_.x,    position_.y, position_.z,
                  block.x,     block.y, block.z,     grid.x,         grid.y,      grid.z,
                  thread % 32, bit - 1, 2 * bit - 1, ~(2 * bit - 1), ~(bit - 1),  launch_.dynamicSharedBytes};
  return values[int(which)];
}

void Grid::startWarp(Warp& warp) {
  warp.live = warp.members;
  warp.paths.assign(1, {0, warp.members, false});
  warp.local.fill(0, 32 * kernel_.localBytes, fresh_);
  for (auto [row, which] : kernel_.specials) {
    if (which >= Special::BlockX && which <= Special::BlockZ) std::fill_n(warp.row<u32>(row), 32, special(which, 0));
  }
}

// Warps that have exited no longer count, as on a card.
void Grid::runToBarrier() {
  const Instruction* awaited = nullptr;
  u32 voters = 0;
  for (Warp* warp : warpOrder_) {
    if (!warp->live) continue;
    try {
      machine_.races.beginWarp();
      const Instruction* barrier = runWarp(kernel_, *warp);
      if (barrier && awaited && barrier != awaited) {
        fail(CUDA_ERROR_LAUNCH_FAILED, "a barrier in divergent code: warps wait at PTX lines ", awaited->line, " and ",
             barrier->line);
      }
      if (barrier) awaited = barrier;
      voters += __builtin_popcount(warp->live);
    } catch (Fault& fault) {
      Extent thread = launch_.block.position(32 * warp->index + std::max(fault.lane, 0));
      fail(fault.status, fault.message, "\n  in kernel ", kernel_.name, ", block ", describe(position_), ", thread ",
           describe(thread));
    }
  }
  machine_.lastVotes = std::exchange(machine_.votes, 0);
  machine_.lastVoters = voters;
  machine_.races.passBarrier();
  for (SharedRegion& region : machine_.shared) region.passBarrier();
}

void Grid::runBlock(Extent position) {
  position_ = position;
  for (size_t i = 0; i < kernel_.shared.size(); i++) {
    const Kernel::SharedVariable& variable = kernel_.shared[i];
    machine_.shared[i].fill(variable.address, variable.isDynamic ? launch_.dynamicSharedBytes : variable.bytes, fresh_);
    machine_.shared[i].keepTags(machine_.races.cellShift());
  }
  for (Warp& warp : warps_) startWarp(warp);
  std::shuffle(warpOrder_.begin(), warpOrder_.end(), shuffler());
  machine_.races.beginBlock();
  do runToBarrier();
  while (machine_.lastVoters);
  for (Warp& warp : warps_) {
    for (const AsyncCopy& copy : warp.copies) machine_.races.endCopy(*copy.region, copy.offset, copy.bytes, copy.lane);
    warp.copies.clear();
  }
}

KernelCounters Grid::run(std::vector<u64> blocks) {
  DefaultArithmetic arithmetic;
  std::shuffle(blocks.begin(), blocks.end(), shuffler());
  for (u64 block : blocks) runBlock(launch_.grid.position(block));
  u64 distinctBytes = 0;
  for (auto& [allocation, touch] : machine_.footprint.touches)
    touch = machine_.races.takeTouch(*allocation, distinctBytes);
  machine_.counters.distinctBytes = distinctBytes;
  return machine_.counters;
}

// One block from each of `count` equal stretches. A fixed stride could keep landing on one column of the
// grid.
std::vector<u64> spreadBlocks(u64 total, u64 count) {
  std::mt19937_64 generator(pose.seed);
  std::vector<u64> blocks;
  for (u64 i = 0; i < count; i++) {
    u64 begin = total * i / count, end = total * (i + 1) / count;
    blocks.push_back(begin + generator() % (end - begin));
  }
  return blocks;
}

// Everything about a launch but where its pointers point.
std::string shapeOf(const Launch& launch) {
  std::string parameters = launch.parameters;
  for (size_t at = 0; at + 8 <= parameters.size(); at += 8) {
    u64 word;
    memcpy(&word, &parameters[at], 8);
    if (memory.at(word)) parameters.replace(at, 8, "(device)");
  }
  return join(describe(launch.grid), describe(launch.block), launch.dynamicSharedBytes, " ", parameters);
}

// Distinct bytes do not scale with blocks, which may all read the same ones, so whole allocations stand for them.
KernelCounters estimate(const Launch& launch, Footprint& footprint) {
  u64 blocks = launch.grid.count(), count = std::min(blocks, pose.sample);
  KernelCounters counters;
  counters.add(Grid(launch, footprint).run(spreadBlocks(blocks, count)), double(blocks) / count);
  if (count == blocks) return counters;
  counters.distinctBytes = 0;
  for (auto& [allocation, touch] : footprint.touches) counters.distinctBytes += allocation->size;
  return counters;
}

}  // namespace

void checkLimits(const Launch& launch, u32 dynamicSharedLimit) {
  const Kernel& kernel = *launch.kernel;
  const Extent &grid = launch.grid, &block = launch.block;
  if (!grid.x || !grid.y || !grid.z || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": a grid of ", describe(grid),
         " is outside the card's limits");
  }
  if (!block.count() || std::max(block.x, block.y) > kMostThreads || block.z > 64 ||
      block.count() > kernel.mostThreads) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": a block of ", describe(block),
         " is outside the limit of ", kernel.mostThreads, " threads");
  }
  if (launch.dynamicSharedBytes > dynamicSharedLimit) {
    fail(CUDA_ERROR_INVALID_VALUE, "kernel ", kernel.name, ": ", launch.dynamicSharedBytes,
         " bytes of dynamic shared memory are past its limit of ", dynamicSharedLimit);
  }
}

void run(const Launch& launch, Footprint& footprint, KernelTotals& totals) {
  u64 blocks = launch.grid.count();
  if (!pose.sample || pose.whole.count(launch.kernel->name))
    return totals.add(Grid(launch, footprint).run(spreadBlocks(blocks, blocks)));

  static std::map<std::pair<const Kernel*, std::string>, KernelCounters> samples;
  auto [sample, isNew] = samples.try_emplace({launch.kernel, shapeOf(launch)});
  if (isNew) sample->second = estimate(launch, footprint);
  totals.add(sample->second);
}

}  // namespace standin
