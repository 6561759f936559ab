// Kernels that differ in what a launch costs the device. Each adds one to some of `counts`.

extern "C" __global__ void first(unsigned *counts) {
  if (blockIdx.x == 0 && threadIdx.x == 0) counts[0]++;
}

extern "C" __global__ void each(unsigned *counts) { counts[blockIdx.x * blockDim.x + threadIdx.x]++; }

struct Large { unsigned words[1000]; };
extern "C" __global__ void large_argument(unsigned *counts, const __grid_constant__ Large large) {
  counts[threadIdx.x] += large.words[threadIdx.x * 31];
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
