// The same product as gemm.cu, in whole waves of 64 threads.
//   tunectl tune examples/foreign/gemm.hip --shape M=4096,N=4096,K=4096
#include <hip/hip_runtime.h>

#include "gemm_tile.h"

//@autotune(TILE_M in [64, 32, 128], TILE_N in [64, 32, 128], TILE_K in [8, 16, 32])
//@autotune(EACH_M in [4, 2, 8], EACH_N in [4, 2, 8])
//@require(TILE_M / EACH_M * (TILE_N / EACH_N) % 64 == 0)
//@launch(x = TILE_N / EACH_N, y = TILE_M / EACH_M)
//@grid(ceil_div(N, TILE_N), ceil_div(M, TILE_M))
//@kernel gemm(A: tensor<f32>[M, K], B: tensor<f32>[K, N], C: tensor<f32>[M, N],
//@            M: i32, N: i32, K: i32)
__global__ void __launch_bounds__(TILE_M / EACH_M * (TILE_N / EACH_N))
gemm(const float *A, const float *B, float *C, int M, int N, int K) {
    multiply_tile<TILE_M, TILE_N, TILE_K, EACH_M, EACH_N>(A, B, C, M, N, K);
}
