// The register tiles that hold nearly all of the GPU's arithmetic. A warp does one tile, and each
// of its threads keeps 32 sums. Every sum is taken in a fixed order, without atomics.
#pragma once

#include "pieces.h"

namespace fastfsl::FASTFSL_TARGET {

constexpr int kWarp = 32;
using Sums = Several<kWarp>;

// Output rows in a tile: 4 against bf16 rows, which is a 5-way fit in one sweep, and 8 against
// floats.
template <class T>
constexpr int kTileRows = kWarp / kPieceColumns<T>;

FSL_DEVICE float from_partner(float value, int lane_mask) {
  return __shfl_xor_sync(0xffffffffu, value, lane_mask);
}

// Adds up the sums of lanes that differ in the bits kBit down to kKept. Partners trade halves at
// each step, so a lane ends with kKept totals: those from number lane / kKept * kKept on.
template <int kKept, int kBit = kWarp / 2>
FSL_DEVICE void fold(int lane, Sums& sum) {
  const bool upper = lane & kBit;
  FSL_UNROLL
  for (int i = 0; i < kBit; ++i) {
    const float low = sum[i], high = sum[i + kBit];
    sum[i] = (upper ? high : low) + from_partner(upper ? low : high, kBit);
  }
  if constexpr (kBit > kKept) fold<kKept, kBit / 2>(lane, sum);
}

// Rows of `a` from `top` on, against rows of `b` from `left` on. The lanes share out the columns.
template <Pairs kKind, class Source, class T = typename Source::Element>
FSL_DEVICE void pair_tile(int lane, Matrix<float> a, int top, int a_rows, const Source& b, int left,
                          int b_rows, int width, Matrix<float> out) {
  constexpr int kRows = kTileRows<T>, kOthers = kWarp / kRows, kColumns = kPieceColumns<T>;
  const T* rows[kOthers];
  FSL_UNROLL
  for (int j = 0; j < kOthers; ++j) rows[j] = b[lesser(left + j, b_rows - 1)];
  Sums sum = {};
  FSL_ROLLED
  for (int column = lane * kColumns; column < width; column += kWarp * kColumns) {
    Piece pieces[kOthers];
    FSL_UNROLL
    for (int j = 0; j < kOthers; ++j) pieces[j] = fetch(b, rows[j], column);
    // Four rows of `a` by four columns at a time, which is all that the registers have room for.
    FSL_ROLLED
    for (int offset = 0; offset < kColumns; offset += 4) {
      FSL_UNROLL
      for (int first = 0; first < kRows; first += 4) {
        if (top + first >= a_rows) break;
        Four own[4];
        FSL_UNROLL
        for (int i = 0; i < 4; ++i) {
          own[i] = load_four(a[lesser(top + first + i, a_rows - 1)] + column + offset);
        }
        FSL_UNROLL
        for (int j = 0; j < kOthers; ++j) {
          const Four other = decode(b, pieces[j], column, offset);
          FSL_UNROLL
          for (int n = 0; n < 16; ++n) {
            const float x = own[n / 4][n % 4], y = other[n % 4];
            sum[(first + n / 4) * kOthers + j] +=
                kKind == Pairs::kSquaredDistances ? (x - y) * (x - y) : x * y;
          }
        }
      }
    }
  }
  fold<1>(lane, sum);
  const int i = top + lane / kOthers, j = left + lane % kOthers;
  if (i < a_rows && j < b_rows) out[i][j] = sum[0];
}

// A strip is a cache line wide: eight lanes read one row of it, so a warp reads four rows at once.
constexpr int kStripLanes = 8, kStripGroups = kWarp / kStripLanes;

// Sums the weighted rows [begin, end) of `b`, for the output rows from `top` on and this lane's
// piece at `column`. Leaves each lane the kStripLanes totals that add_totals expects.
template <class Weights, class Source, class T = typename Source::Element>
FSL_DEVICE Sums combine_tile(int lane, const Weights& weights, int top, int out_rows,
                             const Source& b, int begin, int end, int column) {
  constexpr int kColumns = kPieceColumns<T>, kInFlight = kColumns / 2;
  Sums sum = {};
  FSL_ROLLED
  for (int first = begin + lane / kStripLanes; first < end; first += kInFlight * kStripGroups) {
    Piece pieces[kInFlight];
    FSL_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      pieces[n] = fetch(b, b[lesser(first + n * kStripGroups, end - 1)], column);
    }
    FSL_UNROLL
    for (int n = 0; n < kInFlight; ++n) {
      const int j = first + n * kStripGroups;
      FSL_UNROLL
      for (int i = 0; i < kTileRows<T>; ++i) {
        const float weight = j < end ? entry(weights, lesser(top + i, out_rows - 1), j) : 0;
        FSL_UNROLL
        for (int c = 0; c < kColumns; ++c) {
          sum[i * kColumns + c] += weight * decode(b, pieces[n], column, c / 4 * 4)[c % 4];
        }
      }
    }
  }
  fold<kStripLanes>(lane, sum);
  return sum;
}

template <Sign kSign, class T>
FSL_DEVICE void add_totals(int lane, const Sums& sum, int top, int out_rows, int column,
                           Matrix<float> out) {
  FSL_UNROLL
  for (int n = 0; n < kStripLanes; n += 4) {
    const int number = lane / kStripLanes * kStripLanes + n;
    const int row = top + number / kPieceColumns<T>;
    if (row >= out_rows) continue;
    float* to = out[row] + column + number % kPieceColumns<T>;
    Four value = load_four(to);
    FSL_UNROLL
    for (int c = 0; c < 4; ++c) value[c] += kSign == Sign::kPlus ? sum[n + c] : -sum[n + c];
    store_piece(to, piece_of(value));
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
