// On the GPU a Pack is one thread's one float; the threads of a warp are the lanes.
#pragma once

#include <cuda_runtime.h>

#include "kernels/args.h"

#define FSL_DEVICE __device__ __forceinline__
#define FSL_ANYWHERE __host__ __device__ __forceinline__
#define FSL_STAGE __device__ __forceinline__
#define FSL_UNROLL _Pragma("unroll")
#define FSL_ROLLED _Pragma("unroll 1")

namespace fastfsl::FASTFSL_TARGET {

constexpr int kLanes = 1;
using Pack = float;

template <class T>
using Operand = float;

FSL_DEVICE Pack splat(float value) { return value; }
FSL_DEVICE Pack columns_at(int column) { return float(column); }

FSL_DEVICE Pack load(const float* from) { return *from; }
FSL_DEVICE Pack load_first(const float* from, int count) { return count > 0 ? *from : 0; }
FSL_DEVICE void store(float* to, Pack value) { *to = value; }

// To nearest, ties to even.
FSL_DEVICE uint32_t bf16_bits(float value) {
  const uint32_t bits = __float_as_uint(value);
  return (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
}

FSL_DEVICE Pack load(const Bf16* from) { return __uint_as_float(uint32_t(from->bits) << 16); }
FSL_DEVICE void store(Bf16* to, Pack value) { to->bits = uint16_t(bf16_bits(value)); }

FSL_DEVICE Pack root(Pack value) { return sqrtf(value); }
FSL_DEVICE Pack logarithm(Pack x) { return logf(x); }

// For x <= 0. Zero below e^-60, as on the CPU.
FSL_DEVICE Pack exponential(Pack x) { return x > -60.f ? expf(x) : 0.f; }

FSL_DEVICE void sine_cosine(Pack turns, Pack& sine, Pack& cosine) {
  sincospif(2 * turns, &sine, &cosine);
}

}  // namespace fastfsl::FASTFSL_TARGET
