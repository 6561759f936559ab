// Lets one source compile as CUDA C++ and as OpenCL C.
#ifdef __CUDACC__
#define KERNEL extern "C" __global__ void
#define GLOBAL
#define ALIGNED(bytes) __align__(bytes)
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define THREAD threadIdx.x
#define GROUP blockIdx.x
#define ITEM (blockIdx.x * (size_t)blockDim.x + threadIdx.x)
typedef unsigned uint;
#else
#define KERNEL kernel void
#define GLOBAL global
#define ALIGNED(bytes) __attribute__((aligned(bytes)))
#define SHARED local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((uint)get_local_id(0))
#define GROUP ((uint)get_group_id(0))
#define ITEM get_global_id(0)
#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif
#endif
