#include "memory.h"

#include <cstring>

#include "pose.h"

namespace standin {

Memory memory;

namespace {

// Device addresses are never used twice and lie far apart, so a stale or stray one reaches nothing.
constexpr u64 kSpacing = 16 << 20;
constexpr u64 kAlignment = 256;

}  // namespace

void Region::fill(u64 start, u64 count, u8 value) {
  base = start;
  size = count;
  if (bytes.size() < count) bytes.reset(count);
  if (count) memset(bytes.data(), value, count);
}

void Region::keepTags(int cellShift) {
  size_t cells = (size >> cellShift) + 1;
  if (writes.size() >= cells) return;
  writes.reset(cells);
  reads.reset(cells);
}

char* Allocation::data() {
  if (card == kHost) return reinterpret_cast<char*>(base);
  if (!bytes.data()) {
    bytes.reset(size);
    if (!pose.sample) memset(bytes.data(), kPoison, size);
  }
  return bytes.data();
}

u64 Memory::allocate(int card, u64 size) {
  if (size == 0) fail(CUDA_ERROR_INVALID_VALUE, "an allocation of no bytes");
  // A full card is an answer that programs expect, so it comes with no message.
  if (card != Allocation::kHost && size > pose.memory - used_[card]) fail(CUDA_ERROR_OUT_OF_MEMORY);
  Allocation allocation;
  allocation.card = card;
  allocation.size = size;
  if (card == Allocation::kHost) {
    allocation.bytes.reset(size + kAlignment);
    allocation.base = (u64(allocation.bytes.data()) + kAlignment - 1) / kAlignment * kAlignment;
    if (!pose.idle && !pose.sample) memset(allocation.data(), kPoison, size);
  } else {
    allocation.base = nextAddress_ + kAlignment;
    nextAddress_ += (size / kSpacing + 2) * kSpacing;
  }
  used_[card] += size;
  u64 base = allocation.base;
  allocations_.emplace(base, std::move(allocation));
  return base;
}

void Memory::release(u64 address, bool isHost) {
  Allocation* allocation = at(address);
  if (!allocation || allocation->base != address || (allocation->card == Allocation::kHost) != isHost) {
    fail(CUDA_ERROR_INVALID_VALUE, hex(address), " is not the start of an allocation, or was freed already");
  }
  used_[allocation->card] -= allocation->size;
  if (!pose.idle) freed_[address] = allocation->size;
  allocations_.erase(address);
}

Allocation* Memory::at(u64 address) {
  auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin()) return nullptr;
  Allocation& before = std::prev(after)->second;
  return address - before.base < before.size ? &before : nullptr;
}

Allocation& Memory::holding(u64 address, u64 size, int card) {
  Allocation* allocation = at(address);
  if (allocation && size <= allocation->size - (address - allocation->base)) {
    if (allocation->card == card || allocation->card == Allocation::kHost) return *allocation;
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, hex(address), " is memory of another card");
  }
  auto freed = freed_.upper_bound(address);
  if (!allocation && freed != freed_.begin() && (--freed, address - freed->first < freed->second)) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, hex(address), " was freed before this work had run");
  }
  auto near = allocations_.upper_bound(address + kSpacing / 2);
  if (!allocation && near != allocations_.begin()) allocation = &std::prev(near)->second;
  if (!allocation || address > allocation->base + allocation->size + kSpacing) {
    fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", size, " bytes at ", hex(address), ", near no allocation");
  }
  fail(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds: ", size, " bytes at offset ", i64(address - allocation->base),
       " of an allocation of ", allocation->size, " bytes");
}

void Memory::forgetTags() {
  for (auto& [address, allocation] : allocations_) {
    allocation.writes.reset(0);
    allocation.reads.reset(0);
    allocation.lastWrite = 0;
  }
}

}  // namespace standin
