// Each kernel is right unless `planted` is set. `in` holds 0, 1, 2, ... and both arrays have 256 values.
using Long = long long;
#define KERNEL(name) extern "C" __global__ void name(const float* in, float* out, Long planted)
#define THREAD int(threadIdx.x)

KERNEL(readPastEnd) { out[THREAD] = in[192 + THREAD + planted]; }
KERNEL(writeBeforeStart) { out[THREAD - planted] = in[THREAD]; }
KERNEL(misalignedVector) { out[THREAD] = __ldcg(reinterpret_cast<const float4*>(in + planted) + THREAD % 8).w; }

KERNEL(sharedOverflow) {
  __shared__ float first[64], second[64];
  first[THREAD] = in[THREAD];
  second[THREAD] = 1;
  __syncthreads();
  out[THREAD] = first[THREAD + planted] * second[63 - THREAD];
}

KERNEL(dynamicSharedOverflow) {
  extern __shared__ float tile[];
  tile[THREAD + planted] = in[THREAD];
  __syncthreads();
  out[THREAD] = tile[63 - THREAD];
}

KERNEL(localOverflow) {
  float values[16];
  for (int i = 0; i < 16; i++) values[i] = in[i];
  out[THREAD] = values[THREAD % 16 + planted];
}

KERNEL(readWithoutBarrier) {
  __shared__ float tile[64];
  tile[THREAD] = in[THREAD];
  if (!planted) __syncthreads();
  out[THREAD] = tile[63 - THREAD];
}

KERNEL(overwriteWithoutBarrier) {
  __shared__ float4 tile[64];
  tile[THREAD] = make_float4(in[THREAD], 0, 0, 1);
  __syncthreads();
  float4 other = tile[63 - THREAD];
  if (!planted) __syncthreads();
  tile[THREAD] = other;
  __syncthreads();
  out[THREAD] = tile[THREAD].x * tile[0].w;
}

KERNEL(readWithoutSyncwarp) {
  __shared__ float tile[64];
  tile[THREAD] = in[THREAD];
  if (!planted) __syncwarp();
  out[THREAD] = tile[THREAD ^ 1];
}

KERNEL(overwriteBroadcast) {
  __shared__ float slots[2];
  volatile float& slot = slots[THREAD / 32];
  if (THREAD % 32 == 0) slot = 7;
  __syncwarp();
  out[THREAD] = slot;
  if (!planted) __syncwarp();
  if (THREAD % 32 == 0) slot = 8;
}

KERNEL(syncwarpOfOtherHalf) {
  __shared__ float tile[64];
  tile[THREAD] = in[THREAD];
  __syncwarp(0xffffu << (THREAD & 16));
  out[THREAD] = tile[THREAD ^ (planted ? 16 : 8)];
}

KERNEL(sameByte) {
  __shared__ unsigned char bytes[64];
  bytes[THREAD >> planted] = THREAD;
  __syncthreads();
  out[THREAD] = bytes[63 - THREAD];
}

KERNEL(readDuringAtomics) {
  __shared__ int total;
  if (THREAD == 0) total = 0;
  __syncthreads();
  atomicAdd(&total, THREAD);
  if (!planted) __syncthreads();
  out[THREAD] = total;
}

KERNEL(barrierInHalfWarp) {
  if (THREAD < 16 || !planted) __syncthreads();
  out[THREAD] = in[THREAD];
}

KERNEL(barriersApart) {
  for (int i = 0; i < 1 + planted * (THREAD / 32); i++) __syncthreads();
  out[THREAD] = in[THREAD];
  __syncthreads();
}

KERNEL(shuffleNamesAbsentLanes) {
  float value = in[THREAD];
  if (THREAD % 32 < 16) value = __shfl_xor_sync(planted ? ~0u : 0xffff, value, 1);
  __syncthreads();
  out[THREAD] = value;
}

KERNEL(shuffleReadsOutsideMask) {
  out[THREAD] = __shfl_xor_sync(0xffffu << (THREAD & 16), in[THREAD], planted ? 16 : 8);
}

KERNEL(blocksWriteOnePlace) { out[THREAD + (planted ? 0 : 64 * blockIdx.x)] = in[THREAD]; }

KERNEL(blockReadsAnother) {
  out[64 * blockIdx.x + THREAD] = in[THREAD];
  __syncthreads();
  float value = out[64 * (blockIdx.x ^ planted) + 63 - THREAD];
  __syncthreads();
  out[64 * blockIdx.x + THREAD] = value;
}

KERNEL(warpsShareGlobal) {
  out[64 + THREAD] = in[THREAD];
  if (!planted) __syncthreads();
  out[THREAD] = out[127 - THREAD];
}

KERNEL(readOnlyLoadOfOutput) {
  out[64 + THREAD] = in[THREAD];
  __syncthreads();
  out[THREAD] = __ldg((planted ? out + 64 : in) + THREAD);
}

__device__ unsigned arrivals;

// The last block to finish adds up every block's part.
__device__ void sumParts(const float* in, float* out, bool fences, bool waits) {
  __shared__ bool isLast;
  out[64 + 64 * blockIdx.x + THREAD] = in[THREAD];
  if (fences) __threadfence();
  if (waits) __syncthreads();
  if (THREAD == 0) isLast = atomicAdd(&arrivals, 1) == gridDim.x - 1;
  __syncthreads();
  if (!isLast) return;
  float sum = 0;
  for (int part = 0; part < gridDim.x; part++) sum += __ldcg(out + 64 + 64 * part + 63 - THREAD);
  out[THREAD] = sum;
  if (THREAD == 0) arrivals = 0;
}

KERNEL(handoverWithoutFence) { sumParts(in, out, !planted, true); }
KERNEL(handoverWithoutBarrier) { sumParts(in, out, true, !planted); }

KERNEL(trapping) {
  if (planted && THREAD == 37) __trap();
  out[THREAD] = in[THREAD];
}

KERNEL(unwrittenShared) {
  __shared__ float tile[64];
  if (THREAD > 0 || !planted) tile[THREAD] = in[THREAD];
  __syncthreads();
  out[THREAD] = tile[63 - THREAD];
}

KERNEL(floatAtomic) { atomicAdd(out, in[THREAD]); }
extern "C" __global__ void __launch_bounds__(64) twice(const float* in, float* out) { out[THREAD] = 2 * in[THREAD]; }
extern "C" __global__ void twiceTheEnds(const float* in, float* out) {
  out[THREAD] = 2 * in[THREAD / 16 * 64 + THREAD % 16];
}
extern "C" __global__ void takeTicket(int* counter, int* order) { order[atomicAdd(counter, 1)] = blockIdx.x; }
