// Kernels that are each slow for one reason. All take buffers of 4 * N floats, and `one` is 1.
#define KERNEL(name) extern "C" __global__ void name(const float *in, float *out, unsigned one)
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)
#define THREADS (gridDim.x * blockDim.x)
constexpr unsigned N = 1 << 24;

__device__ void copy_all(const float *in, float *out, unsigned count) {
  for (unsigned i = THREAD; i < count; i += THREADS) out[i] = in[i];
}

// Limited by memory.
KERNEL(wide_copy) { ((float4 *)out)[THREAD] = ((const float4 *)in)[THREAD]; }
KERNEL(triad) { out[THREAD] = in[THREAD] + 3 * in[N + THREAD]; }
KERNEL(offset_triad) { out[THREAD] = in[THREAD + one] + 3 * in[N + THREAD + one] + in[2 * N + THREAD + one]; }
KERNEL(broadcast) {
  float4 value = ((const float4 *)in)[THREAD];
  float scale = in[blockIdx.x] + in[one];
  ((float4 *)out)[THREAD] = make_float4(value.x * scale, value.y * scale, value.z * scale, value.w * scale);
}
KERNEL(wide_shared) {
  __shared__ float4 tile[256];
  tile[threadIdx.x] = ((const float4 *)in)[THREAD];
  __syncthreads();
  ((float4 *)out)[THREAD] = tile[255 - threadIdx.x];
}
KERNEL(tree_sum) {
  __shared__ float sums[256];
  float sum = 0;
  for (unsigned i = THREAD; i < N; i += THREADS) {
    float4 value = ((const float4 *)in)[i];
    sum += value.x + value.y + value.z + value.w;
  }
  sums[threadIdx.x] = sum;
  for (unsigned half = 128; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) sums[threadIdx.x] += sums[threadIdx.x + half];
  }
  if (threadIdx.x == 0) out[blockIdx.x] = sums[0];
}
KERNEL(cached) {
  float sum = 0;
  for (unsigned step = 0; step < 64; step++) {
    float4 value = __ldcg((const float4 *)in + (THREAD + step * 8192) % (1 << 19));
    sum += value.x + value.y + value.z + value.w;
  }
  out[THREAD] = sum;
}

// Limited by arithmetic.
template <class T, class Step> __device__ void iterate(const float *in, float *out, unsigned steps, Step step) {
  T a = in[THREAD], b = a + 1, c = a + 2, d = a + 3;
#pragma unroll 16
  for (unsigned i = 0; i < steps; i++) a = step(a), b = step(b), c = step(c), d = step(d);
  out[THREAD] = a + b + c + d;
}
KERNEL(fp32) { iterate<float>(in, out, 512, [](float x) { return x * 0.999f + 0.5f; }); }
KERNEL(fp64) { iterate<double>(in, out, 256, [](double x) { return x * 0.999 + 0.5; }); }
KERNEL(special) { iterate<float>(in, out, 64, [](float x) { return __sinf(x); }); }
KERNEL(hash) { iterate<unsigned>(in, out, 128, [](unsigned x) { return (x ^ (x >> 7)) * 2654435761u; }); }
KERNEL(divergent) { iterate<float>(in, out, threadIdx.x % 32 < 4 ? 512 : one, [](float x) { return x * 0.999f + 0.5f; }); }

// Uncoalesced.
KERNEL(stride_2) { out[THREAD] = in[2 * THREAD]; }
KERNEL(stride_16) { out[THREAD] = in[16 * THREAD]; }
KERNEL(scatter) { out[THREAD * 2654435761u % N] = in[THREAD]; }
KERNEL(row_a_thread) {
  float sum = 0;
  for (unsigned i = 0; i < 64; i++) sum += in[THREAD * 64 + i * one];
  out[THREAD] = sum;
}

// Bank conflicts, and the same loop with none.
template <class T, unsigned STRIDE> __device__ void reread(const float *in, float *out, unsigned one) {
  __shared__ T table[2048];
  for (unsigned i = threadIdx.x; i < 2048; i += blockDim.x) table[i] = in[i];
  __syncthreads();
  T sum = 0;
#pragma unroll 16
  for (unsigned step = 0; step < 256; step++) sum += table[threadIdx.x % 32 * STRIDE + step * one];
  out[THREAD] = sum;
}
KERNEL(shared_doubles) { reread<double, 1>(in, out, one); }
KERNEL(two_way) { reread<float, 2>(in, out, one); }
KERNEL(eight_way) { reread<float, 8>(in, out, one); }

// Local memory.
KERNEL(indexed_array) {
  float values[64];
  for (unsigned i = 0; i < 64; i++) values[i] = i;
  float sum = in[THREAD];
  for (unsigned i = 0; i < 128; i++) sum += values[i * 7 * one % 64] += sum;
  out[THREAD] = sum;
}
template <unsigned COUNT> __device__ void hold(const float *in, float *out, unsigned steps) {
  float values[COUNT];
#pragma unroll
  for (unsigned i = 0; i < COUNT; i++) values[i] = in[THREAD] + i;
#pragma unroll 1
  for (unsigned step = 0; step < steps; step++)
#pragma unroll
    for (unsigned i = 0; i < COUNT; i++) values[i] = values[i] * values[(i + 1) % COUNT] + 1;
  // Every value stays in a register while the thread waits for each load in turn.
  float sum = 0;
#pragma unroll 1
  for (unsigned i = THREAD; i < N; i += THREADS) sum += in[i];
#pragma unroll
  for (unsigned i = 0; i < COUNT; i++) sum = sum * values[i] + 1;
  out[THREAD] = sum;
}
extern "C" __global__ void __launch_bounds__(256, 8) spills(const float *in, float *out, unsigned one) {
  hold<64>(in, out, 32 * one);
}

// Too few warps.
KERNEL(many_registers) { hold<200>(in, out, one); }
KERNEL(much_shared) { copy_all(in, out, N); }
KERNEL(tiny_blocks) { copy_all(in, out, N); }
KERNEL(few_blocks) { copy_all(in, out, N / 16); }
KERNEL(a_warp_each) { copy_all(in, out, N / 16); }
KERNEL(one_busy_block) { iterate<float>(in, out, 4096, [](float x) { return x * 0.999f + 0.5f; }); }

// None of those.
KERNEL(one_counter) { atomicAdd(out + threadIdx.x % 2, in[THREAD]); }
KERNEL(brief) { out[THREAD] = in[THREAD]; }
