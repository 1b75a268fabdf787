// The register tiles that hold nearly all of the CPU's arithmetic.
#pragma once

#include "kernels/layout.h"

namespace fastfsl::FASTFSL_TARGET {

template <int kValue>
struct Constant {
  static constexpr int value = kValue;
};

template <int kMost, class Body>
FSL_DEVICE void with_constant(int value, Body body) {
  if constexpr (kMost > 1) {
    if (value < kMost) return with_constant<kMost - 1>(value, body);
  }
  body(Constant<kMost>{});
}

// Covers [begin, end) with tiles of at most kMost, avoiding a last tile too thin to be fast.
template <int kMost, class Body>
FSL_DEVICE void for_tiles(int begin, int end, Body body) {
  while (begin < end) {
    const int left = end - begin;
    const int size = left <= kMost ? left : left < 2 * kMost ? (left + 1) / 2 : kMost;
    with_constant<kMost>(size, [&](auto constant) { body(begin, constant); });
    begin += size;
  }
}

// kRows rows of `a` against four rows of `b`, fetching the next four meanwhile.
template <Pairs kKind, int kRows, class Source>
FSL_STAGE void pair_tile(Matrix<float> a, const Source source, typename Source::Element* const* b,
                         int width, Matrix<float> out) {
  Pack sum[kRows][4] = {};
  for (int column = 0; column < width; column += kLanes) {
    Pack left[kRows];
    FSL_UNROLL
    for (int i = 0; i < kRows; ++i) left[i] = load(a[i] + column);
    FSL_UNROLL
    for (int j = 0; j < 4; ++j) {
      const Pack right = source.read(b[j], column);
      if constexpr (kKind == Pairs::kDots) __builtin_prefetch(b[j + 4] + column);
      FSL_UNROLL
      for (int i = 0; i < kRows; ++i) {
        if constexpr (kKind == Pairs::kSquaredDistances) {
          sum[i][j] += (left[i] - right) * (left[i] - right);
        } else {
          sum[i][j] += left[i] * right;
        }
      }
    }
  }
  FSL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    const Quad four = totals(sum[i][0], sum[i][1], sum[i][2], sum[i][3]);
    __builtin_memcpy(out[i], &four, sizeof four);
  }
}

constexpr int kCombineBlock = 64;
constexpr int kStripPacks = kRegisters / 8;

// Some columns of a block of rows.
template <class T>
struct Strip {
  T* const* rows;
  int column;

  FSL_DEVICE T* operator[](int row) const { return rows[row] + column; }
};

// kPacks packs of kRows output rows, over `count` rows of `b`, last first, fetching `next`.
template <Sign kSign, int kRows, int kPacks, class Weights, class T>
FSL_STAGE void combine_tile(const Weights weights, int first_row, int first, const Strip<T> b,
                            const Strip<T> next, int count, Matrix<float> out) {
  const int column = b.column;
  Pack sum[kRows][kPacks];
  FSL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    FSL_UNROLL
    for (int p = 0; p < kPacks; ++p) sum[i][p] = load(out[first_row + i] + column + p * kLanes);
  }
  for (int j = count - 1; j >= 0; --j) {
    Pack right[kPacks];
    FSL_UNROLL
    for (int p = 0; p < kPacks; ++p) {
      right[p] = load(b[j] + p * kLanes);
      if (p * kLanes * sizeof(T) % 64 == 0) __builtin_prefetch(next[j] + p * kLanes);
    }
    FSL_UNROLL
    for (int i = 0; i < kRows; ++i) {
      const float weight = entry(weights, first_row + i, first + j);
      FSL_UNROLL
      for (int p = 0; p < kPacks; ++p) {
        sum[i][p] += kSign == Sign::kPlus ? weight * right[p] : -(weight * right[p]);
      }
    }
  }
  FSL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    FSL_UNROLL
    for (int p = 0; p < kPacks; ++p) store(out[first_row + i] + column + p * kLanes, sum[i][p]);
  }
}

}  // namespace fastfsl::FASTFSL_TARGET
