// CUDA's names in OpenCL C, as far as `kernels.h` uses them.
#define KERNEL(name) \
  __kernel void name(__global const float *x, __global const float *y, __global const int *keys, __global float *out, int n, int side)
#define AXES(function) ((uint2)(function(0), function(1)))
#define threadIdx AXES(get_local_id)
#define blockIdx AXES(get_group_id)
#define blockDim AXES(get_local_size)
#define gridDim AXES(get_num_groups)
#define __shared__ __local
#define __syncthreads() barrier(CLK_LOCAL_MEM_FENCE)
#define expf exp
#define logf log
#define sqrtf sqrt
