// Stands in for CUDA's header, so that the host compiler can build csrc/cuda/launch.cu unchanged.
#pragma once

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define __host__
#define __device__
#define __global__
#define __shared__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

struct dim3 {
  dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  unsigned x, y, z;
};

struct __attribute__((may_alias, aligned(16))) uint4 {
  uint32_t x, y, z, w;
};

extern dim3 threadIdx, blockIdx, gridDim;

void __syncthreads();
float __shfl_xor_sync(unsigned members, float value, int lane_mask);

inline uint32_t __float_as_uint(float value) { return __builtin_bit_cast(uint32_t, value); }
inline float __uint_as_float(uint32_t bits) { return __builtin_bit_cast(float, bits); }

inline unsigned long long atomicAdd(unsigned long long* to, unsigned long long more) {
  return __atomic_fetch_add(to, more, __ATOMIC_RELAXED);
}

inline void sincospif(float x, float* sine, float* cosine) {
  *sine = float(sin(M_PI * x));
  *cosine = float(cos(M_PI * x));
}

// Null, or what went wrong.
using cudaError_t = const char*;
constexpr cudaError_t cudaSuccess = nullptr;
using cudaStream_t = struct EmulatedStream*;

enum cudaDeviceAttr {
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrReservedSharedMemoryPerBlock,
};
enum cudaFuncAttribute { cudaFuncAttributeMaxDynamicSharedMemorySize };
struct cudaFuncAttributes {};

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  size_t dynamicSmemBytes;
  cudaStream_t stream;
};

namespace emulator {
cudaError_t opt_in(const void* kernel, int bytes);
cudaError_t launch(const cudaLaunchConfig_t&, const void* kernel, void (*thread)(void*),
                   void* call);
}  // namespace emulator

cudaError_t cudaSetDevice(int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int device);
inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t error) { return error; }

inline cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t) {
  memset(to, value, bytes);
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes*, Kernel*) {
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute, int bytes) {
  return emulator::opt_in(reinterpret_cast<const void*>(kernel), bytes);
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel*, int, size_t) {
  *blocks = 3;
  return cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096,
                "a kernel's parameters are limited to 4 KB");
  auto call = [&] { kernel(arguments...); };
  const auto thread = [](void* erased) { (*static_cast<decltype(call)*>(erased))(); };
  return emulator::launch(*config, reinterpret_cast<const void*>(kernel), thread, &call);
}
