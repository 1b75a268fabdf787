// Tiles for processors that multiply pairs of bf16 numbers, at twice the float32 rate.
#pragma once

#include "tiles.h"

namespace fastfsl::FASTFSL_TARGET {

// Operand<T>: the type to hold whatever multiplies rows of type T.
#if !defined(__AVX512BF16__)
template <class T>
using Operand = float;
#else
template <class T>
using Operand = T;

FSL_DEVICE Pack add_products(Pack sum, __m512i a, __m512i b) {
  return _mm512_dpbf16_ps(sum, __m512bh(a), __m512bh(b));
}

template <Pairs kKind, int kRows, class Source>
FSL_STAGE void pair_tile(Matrix<Bf16> a, const Source, Bf16* const* b, int width,
                         Matrix<float> out) {
  static_assert(kKind == Pairs::kDots);
  Pack sum[kRows][4] = {};
  for (int column = 0; column < width; column += 2 * kLanes) {
    __m512i left[kRows];
    FSL_UNROLL
    for (int i = 0; i < kRows; ++i) left[i] = load_as<__m512i>(a[i] + column);
    FSL_UNROLL
    for (int j = 0; j < 4; ++j) {
      const auto right = load_as<__m512i>(b[j] + column);
      __builtin_prefetch(b[j + 4] + column);
      FSL_UNROLL
      for (int i = 0; i < kRows; ++i) sum[i][j] = add_products(sum[i][j], left[i], right);
    }
  }
  FSL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    _mm_storeu_ps(out[i], totals(sum[i][0], sum[i][1], sum[i][2], sum[i][3]));
  }
}

// Interleaves two rows at a time, so `count` and kPacks must be even. That leaves the columns
// of the sums shuffled in fours, which is undone once at the end.
template <Sign kSign, int kRows, int kPacks>
FSL_STAGE void combine_tile(const Matrix<Bf16> weights, int first_row, int first,
                            const Strip<Bf16> b, const Strip<Bf16> next, int count,
                            Matrix<float> out) {
  static_assert(kSign == Sign::kPlus && kPacks % 2 == 0);
  Pack sum[kRows][kPacks] = {};
  for (int j = count - 2; j >= 0; j -= 2) {
    __m512i right[kPacks];
    FSL_UNROLL
    for (int p = 0; p < kPacks; p += 2) {
      const int at = p * kLanes;
      const auto even = load_as<__m512i>(b[j] + at), odd = load_as<__m512i>(b[j + 1] + at);
      __builtin_prefetch(next[j] + at);
      __builtin_prefetch(next[j + 1] + at);
      right[p] = _mm512_unpacklo_epi16(even, odd);
      right[p + 1] = _mm512_unpackhi_epi16(even, odd);
    }
    FSL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const auto pair = _mm512_set1_epi32(load_as<int32_t>(weights[first_row + i] + first + j));
      FSL_UNROLL
      for (int p = 0; p < kPacks; ++p) sum[i][p] = add_products(sum[i][p], pair, right[p]);
    }
  }
  const Words low = {0, 1, 2, 3, 16, 17, 18, 19, 4, 5, 6, 7, 20, 21, 22, 23};
  FSL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    FSL_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      float* to = out[first_row + i] + b.column + p * kLanes;
      const auto order = __m512i(p % 2 ? low + 8 : low);
      store(to, load(to) + Pack(_mm512_permutex2var_ps(sum[i][p & ~1], order, sum[i][p | 1])));
    }
  }
}
#endif

}  // namespace fastfsl::FASTFSL_TARGET
