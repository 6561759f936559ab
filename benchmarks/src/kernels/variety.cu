// Kernels that differ in what a launch costs the device. Each adds one to some of `counts`.

extern "C" __global__ void first(unsigned *counts) {
  if (blockIdx.x == 0 && threadIdx.x == 0) counts[0]++;
}

extern "C" __global__ void each(unsigned *counts) { counts[blockIdx.x * blockDim.x + threadIdx.x]++; }

// These differ only in how much of an argument their launch carries.
template <int COUNT> struct Words { unsigned at[COUNT]; };
extern "C" __global__ void argument_128(unsigned *counts, const __grid_constant__ Words<32> words) {
  counts[threadIdx.x] += words.at[threadIdx.x];
}
extern "C" __global__ void argument_1k(unsigned *counts, const __grid_constant__ Words<250> words) {
  counts[threadIdx.x] += words.at[threadIdx.x];
}
extern "C" __global__ void argument_4k(unsigned *counts, const __grid_constant__ Words<1000> words) {
  counts[threadIdx.x] += words.at[threadIdx.x];
}

extern "C" __global__ void through_shared(unsigned *counts) {
  extern __shared__ unsigned shared[];
  unsigned *own = counts + blockIdx.x * blockDim.x;
  shared[threadIdx.x] = own[threadIdx.x];
  __syncthreads();
  own[threadIdx.x ^ 1] = shared[threadIdx.x ^ 1] + 1;
}

extern "C" __global__ void contended(unsigned *counts) { atomicAdd(counts + threadIdx.x % 4, 1); }

// Thousands of instructions with no loop, all of which a flush evicts.
extern "C" __global__ void long_code(unsigned *counts) {
  unsigned x = counts[0];
#pragma unroll
  for (unsigned step = 0; step < 1000; step++) x = (x ^ (x >> 7)) * 2654435761u + step;
  counts[0]++;
  counts[1] = x;
}

extern "C" __global__ void local_array(unsigned *counts) {
  unsigned table[256];
  for (unsigned i = 0; i < 256; i++) table[i] = i + 1;
  unsigned *own = counts + blockIdx.x * blockDim.x + threadIdx.x;
  *own = (*own & ~255u) + table[*own & 255];
}

// Unlike the others, it has an input and an output, for transfers to fill and fetch.
extern "C" __global__ void reverse(const unsigned *in, unsigned *out, unsigned count) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = in[count - 1 - i];
}
