// C = A B' for one 32 x 16 tile of depth 32, on NVIDIA's CuTe atoms. Its fragment layouts are NVIDIA's, so a right
// product shows that the stand-in reads mma, ldmatrix and cp.async as a card does.
#include <cute/tensor.hpp>

using namespace cute;

// A is [32, 32] with its depth contiguous. B is [16, 32] with its depth strided, so ldmatrix transposes it.
extern "C" __global__ void cuteProduct(const bfloat16_t* a, const bfloat16_t* b, float* c, long long skipsWait) {
  __shared__ __align__(16) bfloat16_t sharedA[32 * 32], sharedB[16 * 32];
  using Copy = SM80_CP_ASYNC_CACHEGLOBAL<uint128_t>;
  for (int i = threadIdx.x; i < 128; i += 64) {
    Copy::copy(reinterpret_cast<const uint128_t*>(a)[i], reinterpret_cast<uint128_t*>(sharedA)[i]);
  }
  cp_async_fence();
  Copy::copy(reinterpret_cast<const uint128_t*>(b)[threadIdx.x], reinterpret_cast<uint128_t*>(sharedB)[threadIdx.x]);
  cp_async_fence();
  if (skipsWait) cp_async_wait<1>();
  else cp_async_wait<0>();
  __syncthreads();

  Tensor tileA = make_tensor(make_smem_ptr(sharedA), Layout<Shape<_32, _32>, Stride<_32, _1>>{});
  Tensor tileB = make_tensor(make_smem_ptr(sharedB), Layout<Shape<_16, _32>, Stride<_1, _16>>{});
  Tensor tileC = make_tensor(make_gmem_ptr(c), Layout<Shape<_32, _16>, Stride<_16, _1>>{});
  auto mma = make_tiled_mma(SM80_16x8x16_F32BF16BF16F32_TN{}, Layout<Shape<_2, _1, _1>>{});
  auto thread = mma.get_slice(threadIdx.x);
  Tensor fragmentA = thread.partition_fragment_A(tileA);
  Tensor fragmentB = thread.partition_fragment_B(tileB);
  Tensor sums = thread.partition_fragment_C(tileC);
  auto load = [](auto tiled, auto& tile, auto& fragment) {
    auto own = tiled.get_slice(threadIdx.x);
    copy(tiled, own.partition_S(tile), own.retile_D(fragment));
  };
  load(make_tiled_copy_A(Copy_Atom<SM75_U32x4_LDSM_N, bfloat16_t>{}, mma), tileA, fragmentA);
  load(make_tiled_copy_B(Copy_Atom<SM75_U16x4_LDSM_T, bfloat16_t>{}, mma), tileB, fragmentB);
  clear(sums);
  gemm(mma, fragmentA, fragmentB, sums);
  copy(sums, thread.partition_C(tileC));
}
