#define GROUP 64

// A chain's counters: dispatches that ran, launches that were refused, and dispatches that those cost.
enum { RAN, REFUSED, FORGONE, COUNTERS };

__global__ void child(unsigned *counts, unsigned left);

__device__ void extend(unsigned *counts, unsigned left) {
    child<<<1, GROUP, 0, cudaStreamFireAndForget>>>(counts, left);
    if (cudaGetLastError() != cudaSuccess) {
        atomicAdd(&counts[REFUSED], 1);
        atomicAdd(&counts[FORGONE], left);
    }
}

__global__ void child(unsigned *counts, unsigned left) {
    if (threadIdx.x == 0) {
        atomicAdd(&counts[RAN], 1);
        if (left > 1) extend(counts, left - 1);
    }
}

extern "C" __global__ void parent(unsigned *counts, unsigned level) {
    extend(counts + (blockIdx.x * GROUP + threadIdx.x) * COUNTERS, level);
}
