// A Pack is one vector register of floats, as wide as this file's instruction set allows.
#pragma once

#if defined(__AVX2__)
// GCC 12 warns about its own headers' undefined vectors.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#pragma GCC diagnostic pop
#endif

#include "kernels/args.h"

#define FSL_DEVICE inline __attribute__((always_inline))
#define FSL_ANYWHERE FSL_DEVICE
#define FSL_STAGE inline __attribute__((noinline))
#define FSL_UNROLL _Pragma("GCC unroll 16")

namespace fastfsl::FASTFSL_TARGET {

#if defined(__AVX512F__)
constexpr int kLanes = 16, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kLanes = 8, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kLanes = 4, kRegisters = 32;
#else
constexpr int kLanes = 4, kRegisters = 16;
#endif

using Pack = float __attribute__((vector_size(4 * kLanes)));
using Words = uint32_t __attribute__((vector_size(4 * kLanes)));
using Halves = uint16_t __attribute__((vector_size(2 * kLanes)));
using Quad = float __attribute__((vector_size(16)));

template <class Vector>
FSL_DEVICE Vector load_as(const void* from) {
  Vector value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

FSL_DEVICE Pack splat(float value) { return value - Pack{}; }

// The column numbers of the pack that starts at `column`.
FSL_DEVICE Pack columns_at(int column) {
  constexpr float kRamp[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return load_as<Pack>(kRamp) + float(column);
}

FSL_DEVICE Pack load(const float* from) { return load_as<Pack>(from); }

// Keeps the compiler from loading a value again for each of its uses.
FSL_DEVICE Pack in_register(Pack value) {
#if defined(__AVX2__)
  asm("" : "+v"(value));
#endif
  return value;
}

// Not memcpy, which may alias anything and so forces every pointer to be read again.
FSL_DEVICE void store(float* to, Pack value) {
  typedef float Unaligned __attribute__((vector_size(4 * kLanes), aligned(4)));
  *reinterpret_cast<Unaligned*>(to) = value;
}

FSL_DEVICE Pack load_first(const float* from, int count) {
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(count > 0 ? (1u << count) - 1 : 0, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, __m256i(columns_at(0) < float(count)));
#else
  return Pack{count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#endif
}

FSL_DEVICE Pack load(const Bf16* from) {
#if defined(__AVX512F__)
  return Pack(Words(_mm512_cvtepu16_epi32(load_as<__m256i>(from))) << 16);
#elif defined(__AVX2__)
  // The broadcast comes free with the load, which leaves one instruction to do.
  const Words places = {0x0100ffff, 0x0302ffff, 0x0504ffff, 0x0706ffff,
                        0x0908ffff, 0x0b0affff, 0x0d0cffff, 0x0f0effff};
  const __m256i twice = _mm256_broadcastsi128_si256(load_as<__m128i>(from));
  return Pack(_mm256_shuffle_epi8(twice, __m256i(places)));
#else
  return Pack(__builtin_convertvector(load_as<Halves>(from), Words) << 16);
#endif
}

// Rounds to nearest, ties to even.
FSL_DEVICE void store(Bf16* to, Pack value) {
  typedef uint16_t Unaligned __attribute__((vector_size(2 * kLanes), aligned(2)));
#if defined(__AVX512BF16__)
  *reinterpret_cast<Unaligned*>(to) = Halves(_mm512_cvtneps_pbh(value));
#else
  const Words bits = Words(value);
  const Words rounded = (bits + 0x7fff + ((bits >> 16) & 1)) >> 16;
#if defined(__AVX2__) && !defined(__AVX512F__)
  const auto words = __m256i(rounded);
  *reinterpret_cast<Unaligned*>(to) =
      Halves(_mm_packus_epi32(_mm256_castsi256_si128(words), _mm256_extracti128_si256(words, 1)));
#else
  *reinterpret_cast<Unaligned*>(to) = __builtin_convertvector(rounded, Halves);
#endif
#endif
}

// The sums of four packs' lanes, for little more than the price of one.
FSL_DEVICE Quad totals(Pack a, Pack b, Pack c, Pack d) {
#if defined(__AVX512F__)
  const Pack ab = _mm512_unpacklo_ps(a, b) + _mm512_unpackhi_ps(a, b);
  const Pack cd = _mm512_unpacklo_ps(c, d) + _mm512_unpackhi_ps(c, d);
  const Pack all = _mm512_shuffle_ps(ab, cd, 0x44) + _mm512_shuffle_ps(ab, cd, 0xee);
  const __m256 half = _mm512_castps512_ps256(all) + _mm512_extractf32x8_ps(all, 1);
  return _mm256_castps256_ps128(half) + _mm256_extractf128_ps(half, 1);
#elif defined(__AVX2__)
  const Pack all = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
  return _mm256_castps256_ps128(all) + _mm256_extractf128_ps(all, 1);
#else
  return (Quad{a[0], b[0], c[0], d[0]} + Quad{a[1], b[1], c[1], d[1]}) +
         (Quad{a[2], b[2], c[2], d[2]} + Quad{a[3], b[3], c[3], d[3]});
#endif
}

FSL_DEVICE float root(float value) { return __builtin_sqrtf(value); }

FSL_DEVICE Pack root(Pack value) {
  FSL_UNROLL
  for (int lane = 0; lane < kLanes; ++lane) value[lane] = root(value[lane]);
  return value;
}

// Adding this leaves a small float's nearest integer in the low bits.
constexpr float kRounder = 12582912.f;

// For x <= 0. Zero below e^-60, which keeps slow denormal numbers out of what follows.
FSL_DEVICE Pack exponential(Pack x) {
  const Pack shifted = x * 1.44269504f + kRounder, power = shifted - kRounder;
  const Pack r = x - power * 0.693359375f + power * 2.12194440e-4f;
  const Pack tail = 1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720)));
  const Pack series = 1.f + r * (1.f + r * (0.5f + r * tail));
  return x > -60.f ? Pack(Words(series) + (Words(shifted) << 23)) : Pack{};
}

// For normal x in (0, 1].
FSL_DEVICE Pack logarithm(Pack x) {
  const Words halvings = (0x3fb504f3u - Words(x)) >> 23;  // the bits of sqrt(2)
  const Pack mantissa = Pack(Words(x) + (halvings << 23));
  const Pack s = (mantissa - 1.f) / (mantissa + 1.f), s2 = s * s;
  const Pack series = s * (2.f + s2 * (2.f / 3 + s2 * (2.f / 5 + s2 * (2.f / 7 + s2 * (2.f / 9)))));
  return series - (Pack(Words(splat(kRounder)) + halvings) - kRounder) * 0.693147181f;
}

FSL_DEVICE void sine_cosine(Pack turns, Pack& sine, Pack& cosine) {
  const Pack shifted = turns * 4.f + kRounder;
  const Pack x = (turns * 4.f - (shifted - kRounder)) * 1.57079633f, x2 = x * x;
  const Pack s =
      x * (1.f - x2 * (1.f / 6 - x2 * (1.f / 120 - x2 * (1.f / 5040 - x2 * (1.f / 362880)))));
  const Pack c = 1.f - x2 * (0.5f - x2 * (1.f / 24 - x2 * (1.f / 720 - x2 * (1.f / 40320))));
  const Words quadrant = Words(shifted);
  const auto odd = (quadrant & 1) != 0;
  sine = Pack(Words(odd ? c : s) ^ ((quadrant & 2) << 30));
  cosine = Pack(Words(odd ? s : c) ^ (((quadrant + 1) & 2) << 30));
}

}  // namespace fastfsl::FASTFSL_TARGET
