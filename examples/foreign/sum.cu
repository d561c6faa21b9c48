// The first step of a sum: one partial sum for each block. Their number follows the configuration,
// so variants are compared by their total.
//   tunectl tune examples/foreign/sum.cu --shape N=100000000 --type E=f16 --verify partial=sum

//@autotune(THREADS in [128, 256, 512], BLOCKS in [64, 256, 1024])
//@launch(THREADS) @grid(BLOCKS) @symbol("sum_blocks<E, THREADS>")
//@kernel sum<E in [f32, f16, bf16]>(x: tensor<E>[N], partial: tensor<f32>[BLOCKS], N: i64)
template <typename Element, int Threads>
__global__ void sum_blocks(const Element *x, float *partial, long N) {
    __shared__ float of_warp[Threads / 32];
    float sum = 0;
    for (long i = blockIdx.x * Threads + threadIdx.x; i < N; i += gridDim.x * Threads)
        sum += (float)x[i];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(0xffffffff, sum, distance);
    if (threadIdx.x % 32 == 0)
        of_warp[threadIdx.x / 32] = sum;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < Threads / 32; warp++)
            sum += of_warp[warp];
        partial[blockIdx.x] = sum;
    }
}
