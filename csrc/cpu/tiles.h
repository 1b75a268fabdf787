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

// Sixteen registers hold the sums of only two rows of `b` at a time.
constexpr int kPairColumns = kRegisters / 8, kPairRows = kRegisters == 32 ? 5 : 6;

// kRows rows of `a` against four rows of `b`, fetching the next four meanwhile.
template <Pairs kKind, int kRows, class Source>
FSL_STAGE void pair_tile(Matrix<float> a, const Source source, typename Source::Element* const* b,
                         int width, Matrix<float> out) {
  Pack sums[4][kRows];
  FSL_UNROLL
  for (int first = 0; first < 4; first += kPairColumns) {
    Pack sum[kPairColumns][kRows] = {};
    for (int column = 0; column < width; column += kLanes) {
      Pack right[kPairColumns];
      FSL_UNROLL
      for (int j = 0; j < kPairColumns; ++j) {
        right[j] = source.read(b[first + j], column);
        if constexpr (kKind == Pairs::kDots) __builtin_prefetch(b[first + j + 4] + column);
      }
      FSL_UNROLL
      for (int i = 0; i < kRows; ++i) {
        const Pack left = in_register(load(a[i] + column));
        FSL_UNROLL
        for (int j = 0; j < kPairColumns; ++j) {
          if constexpr (kKind == Pairs::kSquaredDistances) {
            sum[j][i] += (left - right[j]) * (left - right[j]);
          } else {
            sum[j][i] += left * right[j];
          }
        }
      }
    }
    FSL_UNROLL
    for (int n = 0; n < kPairColumns * kRows; ++n) {
      sums[first + n / kRows][n % kRows] = sum[n / kRows][n % kRows];
    }
  }
  FSL_UNROLL
  for (int i = 0; i < kRows; ++i) {
    const Quad four = totals(sums[0][i], sums[1][i], sums[2][i], sums[3][i]);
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
