#include "request.h"

#include "pose.h"

namespace standin {
namespace {

Space spaceOf(u64 address) {
  for (Space space : {Space::Shared, Space::Local, Space::Parameter}) {
    if (address >> kWindowBits == windowOf(space) >> kWindowBits) return space;
  }
  return Space::Global;
}

Allocation& allocationAt(Machine& machine, u64 address, u32 bytes, int lane) {
  for (auto& [allocation, touch] : machine.footprint.touches) {
    if (allocation->size >= bytes && address - allocation->base <= allocation->size - bytes) return *allocation;
  }
  try {
    Allocation& allocation = memory.holding(address, bytes, machine.footprint.card);
    allocation.keepTags(machine.races.cellShift());
    allocation.touchedPages.resize((allocation.size >> Allocation::kPageBits) + 1);
    machine.footprint.touches.push_back({&allocation, {}});
    return allocation;
  } catch (Fault& fault) {
    fault.lane = lane;
    throw;
  }
}

Region& regionAt(Warp& warp, Space space, u64 address, u32 bytes, int lane) {
  Machine& machine = *warp.machine;
  if (space == Space::Global) return allocationAt(machine, address, bytes, lane);
  if (space != Space::Shared) return space == Space::Local ? warp.local : machine.parameters;
  // Rounded, so that an address just before a variable is blamed on that variable.
  u64 variable = ((address + (1 << kSharedSpacingBits) / 2) >> kSharedSpacingBits) - 1;
  if (variable >= machine.shared.size()) {
    failLane(lane, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", hex(address), " is in no shared variable");
  }
  return machine.shared[variable];
}

const char* nameOf(Space space) {
  return space == Space::Shared ? "a shared variable" : space == Space::Local ? "local memory" : "the parameters";
}

}  // namespace

void locate(const Instruction& in, int position, Space space, Warp& warp, Lanes lanes, u32 bytes, Request& request) {
  u64* __restrict offsets = request.offsets;
  const i64 added = in.offset;
  if (in.isWide(position)) {
    const u64* bases = warp.row<u64>(in.operands[position]);
    for (int lane = 0; lane < 32; lane++) offsets[lane] = bases[lane] + added;
  } else {
    const u32* bases = warp.row<u32>(in.operands[position]);
    for (int lane = 0; lane < 32; lane++) offsets[lane] = u32(bases[lane] + added);
  }
  const int first = firstLane(lanes);
  u64 window = 0;
  if (space == Space::Generic) window = windowOf(space = spaceOf(offsets[first]));
  const u64 address = offsets[first] - window;
  Region& region = regionAt(warp, space, address, bytes, first);
  const u64 size = space == Space::Local ? warp.machine->localBytes : region.size;
  const u64 start = address - region.base, base = region.base + window, last = size - bytes;
  if (size < bytes || start > last) {
    failLane(first, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", bytes, " bytes at offset ", i64(start), " of ",
             nameOf(space), " of ", size, " bytes");
  }

  u64 inside = 0, differs = 0, strays = 0;
  const u64 shift = __builtin_ctz(bytes);
  for (u64 lane = 0; lane < 32; lane++) {
    u64 offset = offsets[lane] - base, bit = kWideLaneBit[lane] & lanes & -u64(offset <= last);
    offset = bit ? offset : start;
    offsets[lane] = offset;
    inside |= bit;
    differs |= offset ^ start;
    strays |= offset ^ (start + (lane << shift));
  }
  if ((differs | address) & (bytes - 1)) {
    int lane = firstLane(inside & lanesWhere([&](int lane) { return (offsets[lane] + base) % bytes != 0; }));
    failLane(lane, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: ", bytes, " bytes at ", hex(offsets[lane] + region.base),
             ", which is offset ", offsets[lane]);
  }
  request.region = &region;
  request.space = space;
  request.lanes = inside;
  request.bytes = bytes;
  request.pattern = !differs ? Request::Uniform : !strays ? Request::Contiguous : Request::Scattered;
  if (space == Space::Local) {
    for (u64 lane = 0; lane < 32; lane++) offsets[lane] += lane * size;
    request.pattern = Request::Scattered;
  }
}

char* admit(const Request& request, Warp& warp, Access access) {
  Machine& machine = *warp.machine;
  if (request.space == Space::Parameter && access >= Access::Write) {
    failLane(firstLane(request.lanes), CUDA_ERROR_ILLEGAL_ADDRESS, "a write to the kernel's parameters");
  }
  if (request.space == Space::Local || request.space == Space::Parameter) return request.region->bytes.data();
  machine.races.check(request, access);
  if (pose.counting) machine.counters.count(request, access >= Access::Write);
  if (request.space == Space::Shared) return request.region->bytes.data();

  Allocation& allocation = static_cast<Allocation&>(*request.region);
  u8* pages = allocation.touchedPages.data();
  int step = request.pattern == Request::Scattered ? 1 : 31;
  for (int lane = 0; lane < 32; lane += step) pages[request.offsets[lane] >> Allocation::kPageBits] = 1;
  return allocation.data();
}

}  // namespace standin
