// Access patterns whose costs are known, control flow, and a tiled product.
using Long = long long;
#define THREAD int(threadIdx.x)

// One load from shared memory: lane l reads element l / sharing * stride.
template <class T>
__device__ void readShared(T* out, int stride, int sharing) {
  extern __shared__ float4 memory[];
  out[THREAD] = reinterpret_cast<T*>(memory)[THREAD / sharing * stride];
}
extern "C" __global__ void shared32(float* out, Long stride, Long sharing) { readShared(out, stride, sharing); }
extern "C" __global__ void shared64(float2* out, Long stride, Long sharing) { readShared(out, stride, sharing); }
extern "C" __global__ void shared128(float4* out, Long stride, Long sharing) { readShared(out, stride, sharing); }

extern "C" __global__ void strided(const float* in, float* out, Long stride) {
  int i = blockIdx.x * 32 + THREAD;
  out[i] = in[i * stride];
}

// The lanes leave the loop at different times, and must store together.
extern "C" __global__ void collatz(int* out) {
  int steps = 0;
  for (int n = THREAD + 1; n != 1; steps++) {
    if (__builtin_expect(n % 2, 0)) n = 3 * n + 1;
    else n /= 2;
  }
  out[THREAD] = steps;
}

extern "C" __global__ void positions(int* out) {
  int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
  int thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  int i = block * blockDim.x * blockDim.y * blockDim.z + thread;
  out[i] = i;
}

struct Table {
  Long* out;
  Long values[511];
};
extern "C" __global__ void indexParameters(Table table) { table.out[THREAD] = table.values[THREAD * 16]; }

__device__ __noinline__ float2 sumAndLast(const float* values, int count) {
  float sum = 0;
  for (int i = 0; i < count; i++) {
    if (values[i] > 20) return make_float2(sum, -1);
    sum += values[i];
  }
  return make_float2(sum, values[count - 1]);
}

// One generic pointer reaches global, shared and local memory in different lanes.
extern "C" __global__ void genericCall(const float* in, float2* out) {
  __shared__ float tile[32];
  float own[32];
  tile[THREAD] = 2 * in[THREAD];
  for (int i = 0; i < 32; i++) own[i] = 3 * in[i];
  __syncthreads();
  out[THREAD] = sumAndLast(THREAD % 3 == 0 ? in : THREAD % 3 == 1 ? tile : own, THREAD + 1);
}

// Two warps; each row of `out` is one operation.
extern "C" __global__ void collectives(int* out, int* cells) {
  int value = THREAD * THREAD;
  int results[] = {
      __shfl_sync(~0u, value, 5, 8),  __shfl_up_sync(~0u, value, 3, 16),        __shfl_down_sync(~0u, value, 3, 16),
      __shfl_xor_sync(~0u, value, 5), int(__ballot_sync(~0u, THREAD % 3 == 0)), __any_sync(~0u, THREAD == 40),
      __all_sync(~0u, THREAD != 40),  int(__match_any_sync(~0u, THREAD / 4)),   __syncthreads_count(THREAD % 3 == 0),
      __syncthreads_or(THREAD == 40), __syncthreads_and(THREAD != 40)};
  for (int i = 0; i < 11; i++) out[64 * i + THREAD] = results[i];
  atomicAdd(cells, THREAD);
  atomicMin(cells + 1, 10 - THREAD);
  atomicMax(cells + 2, 10 - THREAD);
  atomicOr(cells + 3, 1 << THREAD % 5);
  atomicInc(reinterpret_cast<unsigned*>(cells + 4), 9);
  atomicCAS(cells + 5, 0, 17);
}

// [size, size] matrices in 64 x 64 tiles, with 4 x 4 results a thread.
extern "C" __global__ void product(const float* a, const float* b, float* c, Long size) {
  __shared__ __align__(16) float left[16][68], right[16][64];
  int n = size, row = THREAD / 16 * 4, column = THREAD % 16 * 4;
  float sums[4][4] = {};
  for (int start = 0; start < n; start += 16) {
    for (int i = THREAD; i < 1024; i += 256) {
      left[i % 16][i / 16] = a[(blockIdx.y * 64 + i / 16) * n + start + i % 16];
      right[i / 64][i % 64] = b[(start + i / 64) * n + blockIdx.x * 64 + i % 64];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 16; k++) {
      for (int i = 0; i < 16; i++) sums[i / 4][i % 4] += left[k][row + i / 4] * right[k][column + i % 4];
    }
    __syncthreads();
  }
  for (int i = 0; i < 16; i++)
    c[(blockIdx.y * 64 + row + i / 4) * n + blockIdx.x * 64 + column + i % 4] = sums[i / 4][i % 4];
}
