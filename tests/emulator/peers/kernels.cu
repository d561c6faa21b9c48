// Kernels for nvcc to compile while the emulator's tests run. Each GEMM computes C = A B for
// row-major f16 A[m, k] and B[k, n] into f32 C, with a block of 128 threads for each 64 x 64 tile.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>
#include <mma.h>

constexpr int TILE = 64, THREADS = 128, CHUNK = 8, CHUNKS = TILE / CHUNK;

// Faults of speed, planted for the emulator to notice.
enum Flaw { NONE, UNSWIZZLED, STRIDED };

// Where a 16-byte chunk of a tile lies in shared memory.
__device__ int place(int row, int chunk, Flaw flaw) {
    return row * CHUNKS + (flaw == UNSWIZZLED ? chunk : chunk ^ row % 8);
}

__device__ void start_tile(uint4 *to, const half *from, int stride, Flaw flaw) {
    for (int step = 0; step < TILE * CHUNKS / THREADS; step++) {
        int i = step * THREADS + threadIdx.x;
        int row = flaw == STRIDED ? i % TILE : i / CHUNKS;
        int chunk = flaw == STRIDED ? i / TILE : i % CHUNKS;
        __pipeline_memcpy_async(to + place(row, chunk, flaw), from + row * stride + chunk * CHUNK,
                                sizeof *to);
    }
}

#define LOAD_MATRICES(suffix, to, from)                                                       \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])                         \
                 : "r"((unsigned)__cvta_generic_to_shared(from))                              \
                 : "memory")

__device__ void multiply(float *sums, const unsigned *a, const unsigned *b) {
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
                 : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));
}

template <Flaw flaw>
__device__ void gemm_with_mma(const half *a, const half *b, float *c, int n, int k) {
    __shared__ uint4 a_tiles[2][TILE * CHUNKS], b_tiles[2][TILE * CHUNKS];
    int lane = threadIdx.x % 32, first_row = threadIdx.x / 32 * 16;
    float sums[CHUNKS][4] = {};
    a += blockIdx.x * TILE * k;
    b += blockIdx.y * TILE;
#pragma unroll 1
    for (int step = -1; step < k / TILE; step++) {
        if (step + 1 < k / TILE) {
            start_tile(a_tiles[(step + 1) % 2], a + (step + 1) * TILE, k, flaw);
            start_tile(b_tiles[(step + 1) % 2], b + (step + 1) * TILE * n, n, flaw);
        }
        __pipeline_commit();
        if (step < 0)
            continue;
        __pipeline_wait_prior(1);
        __syncthreads();
        const uint4 *a_tile = a_tiles[step % 2], *b_tile = b_tiles[step % 2];
        for (int depth = 0; depth < TILE / 16; depth++) {
            unsigned left[4], right[4];
            LOAD_MATRICES("", left,
                          a_tile + place(first_row + lane % 16, 2 * depth + lane / 16, flaw));
            for (int chunk = 0; chunk < CHUNKS; chunk += 2) {
                LOAD_MATRICES(".trans", right,
                              b_tile + place(16 * depth + lane % 16, chunk + lane / 16, flaw));
                multiply(sums[chunk], left, right);
                multiply(sums[chunk + 1], left, right + 2);
            }
        }
        __syncthreads();
    }
    c += (blockIdx.x * TILE + first_row + lane / 4) * n + blockIdx.y * TILE + lane % 4 * 2;
    for (int chunk = 0; chunk < CHUNKS; chunk++)
        for (int i = 0; i < 4; i++)
            c[i / 2 * 8 * n + chunk * CHUNK + i % 2] = sums[chunk][i];
}

// B goes through shared memory, where it is converted and laid out by column. The sums start from
// zeros that are stored by column and loaded by row.
template <typename Factor>
__device__ void gemm_with_wmma(const half *a, const half *b, float *c, int n, int k) {
    using namespace nvcuda::wmma;
    constexpr int PITCH = TILE + 8;
    __shared__ __align__(32) Factor a_tile[TILE][PITCH], b_tile[TILE][PITCH];
    int first_row = threadIdx.x / 32 * 16;
    c += (blockIdx.x * TILE + first_row) * n + blockIdx.y * TILE;
    fragment<accumulator, 16, 16, 16, float> sums[TILE / 16];
    for (int j = 0; j < TILE / 16; j++) {
        fill_fragment(sums[j], 0);
        store_matrix_sync(c + 16 * j, sums[j], n, mem_col_major);
    }
    for (int start = 0; start < k; start += TILE) {
        for (int i = threadIdx.x; i < TILE * TILE; i += THREADS) {
            int row = i / TILE, column = i % TILE;
            a_tile[row][column] = (float)a[(blockIdx.x * TILE + row) * k + start + column];
            b_tile[column][row] = (float)b[(start + row) * n + blockIdx.y * TILE + column];
        }
        __syncthreads();
        for (int j = 0; j < TILE / 16; j++) {
            load_matrix_sync(sums[j], c + 16 * j, n, mem_row_major);
            for (int depth = 0; depth < TILE; depth += 16) {
                fragment<matrix_a, 16, 16, 16, Factor, row_major> left;
                fragment<matrix_b, 16, 16, 16, Factor, col_major> right;
                load_matrix_sync(left, &a_tile[first_row][depth], PITCH);
                load_matrix_sync(right, &b_tile[16 * j][depth], PITCH);
                mma_sync(sums[j], left, right, sums[j]);
            }
            store_matrix_sync(c + 16 * j, sums[j], n, mem_row_major);
        }
        __syncthreads();
    }
}

// Computes the transpose, B'A', straight from global memory, and stores it by column.
__device__ void gemm_from_global(const half *a, const half *b, float *c, int n, int k) {
    using namespace nvcuda::wmma;
    int row = blockIdx.x * TILE + threadIdx.x / 32 * 16;
    for (int column = blockIdx.y * TILE; column < (blockIdx.y + 1) * TILE; column += 16) {
        fragment<accumulator, 16, 16, 16, float> sums;
        fill_fragment(sums, 0);
        for (int depth = 0; depth < k; depth += 16) {
            fragment<matrix_a, 16, 16, 16, half, col_major> left;
            fragment<matrix_b, 16, 16, 16, half, col_major> right;
            load_matrix_sync(left, b + depth * n + column, n);
            load_matrix_sync(right, a + row * k + depth, k);
            mma_sync(sums, left, right, sums);
        }
        store_matrix_sync(c + row * n + column, sums, n, mem_col_major);
    }
}

#define GEMM(name, body)                                                                    \
    extern "C" __global__ void name(const half *a, const half *b, float *c, int n, int k) { \
        body(a, b, c, n, k);                                                                \
    }

GEMM(gemm_mma, gemm_with_mma<NONE>)
GEMM(gemm_unswizzled, gemm_with_mma<UNSWIZZLED>)
GEMM(gemm_strided, gemm_with_mma<STRIDED>)
GEMM(gemm_wmma_f16, gemm_with_wmma<half>)
GEMM(gemm_wmma_bf16, gemm_with_wmma<__nv_bfloat16>)
GEMM(gemm_wmma_global, gemm_from_global)

// Adds `count` values to *result, with blocks of 128 threads.
extern "C" __global__ void total(const float *values, float *result, int count) {
    __shared__ float partial[THREADS];
    float mine = 0;
    for (int i = blockIdx.x * THREADS + threadIdx.x; i < count; i += gridDim.x * THREADS)
        mine += values[i];
    partial[threadIdx.x] = mine;
    __syncthreads();
    if (threadIdx.x >= 32)
        return;
    for (int warp = 1; warp < THREADS / 32; warp++)
        mine += partial[32 * warp + threadIdx.x];
    for (int distance = 16; distance > 0; distance /= 2)
        mine += __shfl_down_sync(~0u, mine, distance);
    if (threadIdx.x == 0)
        atomicAdd(result, mine);
}
