// Three transposes of an n by n matrix. A block of 32 by 8 threads takes a tile of 32 by 32.

extern "C" __global__ void naive(const unsigned *in, unsigned *out, unsigned n) {
  unsigned x = blockIdx.x * 32 + threadIdx.x, y = blockIdx.y * 32 + threadIdx.y;
  for (unsigned row = 0; row < 32; row += 8) out[x * n + y + row] = in[(y + row) * n + x];
}

template <int WIDTH> __device__ void by_tile(const unsigned *in, unsigned *out, unsigned n) {
  __shared__ unsigned tile[32][WIDTH];
  unsigned left = blockIdx.x * 32, top = blockIdx.y * 32;
  for (unsigned row = threadIdx.y; row < 32; row += 8) tile[row][threadIdx.x] = in[(top + row) * n + left + threadIdx.x];
  __syncthreads();
  for (unsigned row = threadIdx.y; row < 32; row += 8) out[(left + row) * n + top + threadIdx.x] = tile[threadIdx.x][row];
}

extern "C" __global__ void tiled(const unsigned *in, unsigned *out, unsigned n) { by_tile<32>(in, out, n); }
extern "C" __global__ void padded(const unsigned *in, unsigned *out, unsigned n) { by_tile<33>(in, out, n); }

// A copy when `steps` is small, and arithmetic when it is large.
extern "C" __global__ void count(const float *in, float *out, unsigned steps) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = in[i];
  for (unsigned step = 0; step < steps; step++) value += 1.0f;
  out[i] = value;
}
