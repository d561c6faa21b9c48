// One block's share of C = A @ B, for CUDA and HIP alike. A block holds a slab of each factor in
// shared memory, and a thread sums EachM by EachN elements. Neighbouring threads take neighbouring
// columns, so that their accesses fall into different banks and the same lines.
#pragma once

template <int TileM, int TileN, int TileK, int EachM, int EachN>
__device__ void multiply_tile(const float *A, const float *B, float *C, int M, int N, int K) {
    constexpr int Across = TileN / EachN, Down = TileM / EachM;
    __shared__ float a[TileK][TileM + 1], b[TileK][TileN];
    const int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * TileM, left = blockIdx.x * TileN;
    float sums[EachM][EachN] = {};

    for (int start = 0; start < K; start += TileK) {
        for (int at = y * Across + x; at < TileM * TileK; at += Across * Down) {
            int row = top + at / TileK, k = start + at % TileK;
            a[at % TileK][at / TileK] = row < M && k < K ? A[(long)row * K + k] : 0;
        }
        for (int at = y * Across + x; at < TileK * TileN; at += Across * Down) {
            int k = start + at / TileN, column = left + at % TileN;
            b[at / TileN][at % TileN] = k < K && column < N ? B[(long)k * N + column] : 0;
        }
        __syncthreads();
        for (int k = 0; k < TileK; k++)
#pragma unroll
            for (int i = 0; i < EachM; i++)
#pragma unroll
                for (int j = 0; j < EachN; j++)
                    sums[i][j] += a[k][y + i * Down] * b[k][x + j * Across];
        __syncthreads();
    }

#pragma unroll
    for (int i = 0; i < EachM; i++)
#pragma unroll
        for (int j = 0; j < EachN; j++) {
            int row = top + y + i * Down, column = left + x + j * Across;
            if (row < M && column < N)
                C[(long)row * N + column] = sums[i][j];
        }
}
