// The tensor cores' instructions, on squares of 16 x 16 that a warp holds between its lanes. They need sm_80.
#pragma once

#include "common.cuh"

// Two bf16s, each rounded to nearest even.
__device__ inline unsigned packed(float low, float high) {
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

__device__ inline unsigned sharedAddress(const void* pointer) { return __cvta_generic_to_shared(pointer); }

// An operand in bf16, as four matrices of 8 x 8. Lane l has a pair of each, at line l / 4 and depth l % 4 * 2. Matrix i
// of A is half i % 2 of the lines and half i / 2 of the depth, and in B it is the other way round.
struct Fragment {
  unsigned pairs[4];

  // Lanes 8 i to 8 i + 7 point at the stored rows of matrix i, which are 16 bytes of shared memory each.
  template <bool AlongDepth>
  __device__ static Fragment load(const void* row) {
    Fragment f;
    if constexpr (AlongDepth) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(f.pairs[0]), "=r"(f.pairs[1]), "=r"(f.pairs[2]), "=r"(f.pairs[3])
                   : "r"(sharedAddress(row))
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(f.pairs[0]), "=r"(f.pairs[1]), "=r"(f.pairs[2]), "=r"(f.pairs[3])
                   : "r"(sharedAddress(row))
                   : "memory");
    }
    return f;
  }
};

// Sums in float32. A lane has four columns in each of two rows.
struct Square {
  float values[8] = {};

  // Which of the lane's two rows value i is in.
  __device__ static constexpr int half(int i) { return i / 2 % 2; }
  __device__ static int row(int i) { return laneIndex() / 4 + 8 * half(i); }
  __device__ static int column(int i) { return laneIndex() % 4 * 2 + i % 2 + i / 4 * 8; }

  __device__ void addProduct(const Fragment& a, const Fragment& b) {
#pragma unroll
    for (int side = 0; side < 2; side++) {
      float* const sums = values + 4 * side;
      asm volatile(
          "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
          : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
          : "r"(a.pairs[0]), "r"(a.pairs[1]), "r"(a.pairs[2]), "r"(a.pairs[3]), "r"(b.pairs[2 * side]),
            "r"(b.pairs[2 * side + 1]));
    }
  }

  // As A of a further product. Every value is already in the lane that needs it.
  __device__ Fragment rounded() const {
    return {packed(values[0], values[1]), packed(values[2], values[3]), packed(values[4], values[5]),
            packed(values[6], values[7])};
  }
};

// Starts a copy of 16 bytes from global to shared memory.
__device__ inline void startCopy(void* to, const void* from) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(sharedAddress(to)), "l"(__cvta_generic_to_global(from))
               : "memory");
}

// Waits for this thread's copies. Other threads need a barrier after it.
__device__ inline void awaitCopies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
