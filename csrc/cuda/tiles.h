// The register tiles that hold nearly all of the GPU's arithmetic. A warp does one tile. Every sum
// is taken in a fixed order, without atomics, so results have the same bits in every run.
#pragma once

#include "pieces.h"

namespace fastfsl::FASTFSL_TARGET {

constexpr int kWarp = 32;
constexpr int kTileRows = 4;  // of the output: a 5-way fit reads its rows once a product

FSL_DEVICE float from_partner(float value, int lane_mask) {
  return __shfl_xor_sync(0xffffffffu, value, lane_mask);
}

// Adds up the sums of lanes that differ in the bits kHigh down to kLow. Partners trade halves at
// each step, so each of those lanes ends with its own share of the totals, in the lanes' order.
template <int kHigh, int kLow, int kCount>
FSL_DEVICE auto fold(int lane, const Several<kCount>& sum) {
  Several<kCount / 2> half;
  FSL_UNROLL
  for (int i = 0; i < kCount / 2; ++i) {
    const float low = sum[i], high = sum[i + kCount / 2];
    half[i] = (lane & kHigh ? high : low) + from_partner(lane & kHigh ? low : high, kHigh);
  }
  if constexpr (kHigh > kLow) {
    return fold<kHigh / 2, kLow>(lane, half);
  } else {
    return half;
  }
}

constexpr int kPairColumns = 8;

// Rows of `a` from `top` on, against rows of `b` from `left` on. Each half of the warp takes four
// rows of `b`, and its lanes share out the columns.
template <Pairs kKind, class Source, class T = typename Source::Element>
FSL_DEVICE void pair_tile(int lane, Matrix<float> a, int top, int a_rows, const Source& b, int left,
                          int b_rows, int width, Matrix<float> out) {
  constexpr int kColumns = kPieceColumns<T>, kStep = 16 * kColumns, kSteps = 2;
  left += lane / 16 * 4;
  const T* rows[4];
  FSL_UNROLL
  for (int j = 0; j < 4; ++j) rows[j] = b[lesser(left + j, b_rows - 1)];
  Several<4 * kTileRows> sum = {};
  FSL_ROLLED
  for (int first = lane % 16 * kColumns; first < width; first += kSteps * kStep) {
    Piece pieces[kSteps][4];
    FSL_UNROLL
    for (int n = 0; n < 4 * kSteps; ++n) {
      const int column = first + n / 4 * kStep;
      pieces[n / 4][n % 4] = fetch(b, rows[n % 4], column < width ? column : first);
    }
    FSL_UNROLL
    for (int n = 0; n < kSteps * kColumns; n += 4) {
      const int column = first + n / kColumns * kStep, offset = n % kColumns;
      if (column >= width) break;
      FSL_UNROLL
      for (int i = 0; i < kTileRows; ++i) {
        const Four x = load_four(a[lesser(top + i, a_rows - 1)] + column + offset);
        FSL_UNROLL
        for (int j = 0; j < 4; ++j) {
          const Four y = decode(b, pieces[n / kColumns][j], column, offset);
          FSL_UNROLL
          for (int c = 0; c < 4; ++c) {
            const float gap = x[c] - y[c];
            sum[4 * i + j] += kKind == Pairs::kSquaredDistances ? gap * gap : x[c] * y[c];
          }
        }
      }
    }
  }
  const float total = fold<8, 1>(lane, sum)[0];
  const int i = top + lane % 16 / 4, j = left + lane % 4;
  if (i < a_rows && j < b_rows) out[i][j] = total;
}

// A strip is a cache line wide: eight lanes read one row of it, so a warp reads four rows at once.
constexpr int kStripLanes = 8, kStripGroups = kWarp / kStripLanes;

// Sums the weighted rows [begin, end) of `b`, in this lane's piece at `column`, for the output
// rows from `top` on. Returns the totals of row top + lane / kStripLanes.
template <class Weights, class Source, class T = typename Source::Element>
FSL_DEVICE auto combine_tile(int lane, const Weights& weights, int top, int out_rows,
                             const Source& b, int begin, int end, int column) {
  constexpr int kColumns = kPieceColumns<T>, kInFlight = 4;
  Several<kTileRows * kColumns> sum = {};
  const auto add = [&](int j, Piece piece) {
    FSL_UNROLL
    for (int i = 0; i < kTileRows; ++i) {
      const float weight = entry(weights, lesser(top + i, out_rows - 1), j);
      FSL_UNROLL
      for (int c = 0; c < kColumns; ++c) {
        sum[i * kColumns + c] += weight * decode(b, piece, column, c / 4 * 4)[c % 4];
      }
    }
  };
  FSL_ROLLED
  for (int first = begin + lane / kStripLanes; first < end; first += kInFlight * kStripGroups) {
    Piece pieces[kInFlight];
    FSL_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      pieces[n] = fetch(b, b[lesser(first + n * kStripGroups, end - 1)], column);
    }
    FSL_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      if (first + n * kStripGroups < end) add(first + n * kStripGroups, pieces[n]);
    }
  }
  return fold<16, kStripLanes>(lane, sum);
}

template <Sign kSign, int kColumns>
FSL_DEVICE void add_totals(const Several<kColumns>& totals, float* to) {
  FSL_UNROLL
  for (int n = 0; n < kColumns; n += 4) {
    Four value = load_four(to + n);
    FSL_UNROLL
    for (int c = 0; c < 4; ++c) value[c] += kSign == Sign::kPlus ? totals[n + c] : -totals[n + c];
    store_piece(to + n, piece_of(value));
  }
}

constexpr int kBlendRows = 4;

// One thread's piece of the rows from `top` on.
FSL_DEVICE void blend_tile(const float* centre, const float* scales,
                           const Picked<const Bf16>& terms, int k, int top, int count, int column,
                           Matrix<Bf16> out) {
  Four sum[kBlendRows][2];
  FSL_UNROLL
  for (int n = 0; n < 2 * kBlendRows; ++n)
    sum[n / 2][n % 2] = load_four(centre + column + n % 2 * 4);
  FSL_ROLLED
  for (int j = 0; j < k; ++j) {
    Piece pieces[kBlendRows];
    FSL_UNROLL
    for (int r = 0; r < kBlendRows; ++r) {
      pieces[r] = fetch(terms, terms[int64_t(lesser(top + r, count - 1)) * k + j], column);
    }
    FSL_UNROLL
    for (int r = 0; r < kBlendRows; ++r) {
      FSL_UNROLL
      for (int c = 0; c < 8; ++c) {
        sum[r][c / 4][c % 4] += scales[j] * decode(terms, pieces[r], column, c / 4 * 4)[c % 4];
      }
    }
  }
  FSL_UNROLL
  for (int r = 0; r < kBlendRows; ++r) {
    const auto word = [&](int half, int c) {
      return bf16_bits(sum[r][half][c]) | bf16_bits(sum[r][half][c + 1]) << 16;
    };
    const Piece piece = {word(0, 0), word(0, 2), word(1, 0), word(1, 2)};
    if (top + r < count) store_piece(out[top + r] + column, piece);
  }
}

}  // namespace fastfsl::FASTFSL_TARGET
