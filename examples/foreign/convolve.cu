// An image under a square filter of up to 17 by 17 weights, with zeros past its edges.
//   tunectl tune examples/foreign/convolve.cu --shape H=4096,W=4096,F=7

__constant__ float weights[17 * 17];

//@autotune(WIDE in [32, 16, 64], HIGH in [4, 2, 8, 16], EACH in [1, 2, 4])
//@require(F % 2 == 1)
//@launch(x = WIDE, y = HIGH, shared = 4 * (WIDE + F - 1) * (HIGH * EACH + F - 1))
//@grid(ceil_div(W, WIDE), ceil_div(H, HIGH * EACH))
//@constant(weights = filter)
//@kernel convolve(image: tensor<f32>[H, W], filter: tensor<f32>[F, F], out: tensor<f32>[H, W],
//@                H: i32, W: i32, F: i32)
__global__ void convolve(const float *image, float *out, int H, int W, int F) {
    extern __shared__ float patch[];
    const int pitch = WIDE + F - 1, top = blockIdx.y * HIGH * EACH, left = blockIdx.x * WIDE;
    for (int i = threadIdx.y; i < HIGH * EACH + F - 1; i += HIGH)
        for (int j = threadIdx.x; j < pitch; j += WIDE) {
            int row = top + i - F / 2, column = left + j - F / 2;
            bool inside = row >= 0 && row < H && column >= 0 && column < W;
            patch[i * pitch + j] = inside ? image[(long)row * W + column] : 0;
        }
    __syncthreads();

    float sums[EACH] = {};
    for (int i = 0; i < F; i++)
        for (int j = 0; j < F; j++)
#pragma unroll
            for (int e = 0; e < EACH; e++)
                sums[e] += weights[i * F + j] *
                           patch[(threadIdx.y + e * HIGH + i) * pitch + threadIdx.x + j];
#pragma unroll
    for (int e = 0; e < EACH; e++) {
        int row = top + threadIdx.y + e * HIGH, column = left + threadIdx.x;
        if (row < H && column < W)
            out[(long)row * W + column] = sums[e];
    }
}
