// On the CPU a team is one core's vector lanes. docs/architecture.md states what each call means.
#pragma once

#include "parallel.h"
#include "tiles_bf16.h"

namespace fastfsl::FASTFSL_TARGET {

class Team {
 public:
  // bf16 rows that stay in the level 2 cache between two sweeps.
  static constexpr int kSlabRows = 256;

  explicit Team(Worker& worker) : worker_(worker) {}

  bool interrupted() { return worker_.interrupted(); }

  void sync() {}

  template <class Body>
  FSL_DEVICE void each(int count, Body body) {
#if !defined(__clang__)
#pragma GCC ivdep
#endif
    for (int i = 0; i < count; ++i) body(i);
  }

  template <class Body>
  FSL_DEVICE void once(Body body) {
    body();
  }

  template <class Body>
  FSL_DEVICE void own_packs(int width, Body body) {
    for (int column = 0; column < width; column += kLanes) body(column);
  }

  template <class Body>
  FSL_DEVICE void packs(int width, Body body) {
    own_packs(width, body);
  }

  template <class Body>
  FSL_DEVICE void grid(int rows, int width, Body body) {
    for (int row = 0; row < rows; ++row) own_packs(width, [&](int column) { body(row, column); });
  }

  template <class Body>
  FSL_DEVICE void cells(int rows, int width, Body body) {
    for (int row = 0; row < rows; ++row) each(width, [&](int column) { body(row, column); });
  }

  template <int kCount, class Body>
  FSL_DEVICE Several<kCount> sums(int width, Body body) {
    Several<kCount, Pack> partial = {};
    own_packs(width, [&](int column) { body(column, partial); });
    Several<kCount> result;
    FSL_UNROLL
    for (int i = 0; i < kCount; ++i) result[i] = totals(partial[i], Pack{}, Pack{}, Pack{})[0];
    return result;
  }

  template <class Test>
  FSL_DEVICE int select(int count, int32_t* chosen, Test test) {
    int found = 0;
    for (int i = 0; i < count; ++i) {
      chosen[found] = i;
      found += test(i);
    }
    return found;
  }

  FSL_DEVICE void prefetch(const float* address) { __builtin_prefetch(address); }

  template <Pairs kKind, class T, class Source>
  void pairs(Matrix<T> a, int a_rows, const Source b, int b_rows, int width, Matrix<float> out) {
    // This many rows of `a` stay in the level 2 cache while all of `b` goes by.
    const int panel = round_up(100000 / width + 1, kPairRows);
    for (int first = 0; first < a_rows; first += panel) {
      const int last = lesser(first + panel, a_rows);
      for (int j = kKind == Pairs::kUpperDots ? first / 4 * 4 : 0; j < b_rows; j += 4) {
        typename Source::Element* rows[8];
        for (int r = 0; r < 8; ++r) rows[r] = b[lesser(j + r, b_rows - 1)];
        const int end = kKind == Pairs::kUpperDots ? lesser(last, j + 4) : last;
        for_tiles<kPairRows>(first, end, [&](int i, auto size) {
          pair_tile<kKind, decltype(size)::value>(a.from(i), b, rows, width, out.from(i, j));
        });
      }
    }
  }

  // Runs from the last row of `b` to the first: `pairs` has just left the last ones in cache,
  // and will want the first ones next.
  template <Sign kSign, class Weights, class Source>
  void combine(const Weights weights, int out_rows, const Source b, int b_rows, int width,
               Matrix<float> out) {
    using T = typename Source::Element;
    constexpr int kStrip = kStripPacks * kLanes, kPadding = sizeof(T) == 2 ? kWidePad : kPad;
    constexpr int kRest = kPadding < kStrip ? kPadding : kStrip;
    T* blocks[2][kCombineBlock];
    T **rows = blocks[0], **following = blocks[1];
    const auto point_before = [&](int end, T** to) {
      const int first = greater(end - kCombineBlock, 0);
      for (int j = 0; j < lesser(b_rows, kCombineBlock); ++j) to[j] = b[first + j];
    };
    point_before(b_rows, rows);
    for (int end = b_rows; end > 0; end -= kCombineBlock, exchange(rows, following)) {
      const int count = lesser(end, kCombineBlock), first = end - count;
      if (first > 0) point_before(first, following);
      const auto strip = [&](int column, auto packs) {
        const int after = column + decltype(packs)::value * kLanes;
        const auto next =
            after < width ? Strip<T>{rows, after} : Strip<T>{first ? following : rows, 0};
        for_tiles<sizeof(Operand<T>) == 2 ? 5 : 6>(0, out_rows, [&](int i, auto size) {
          combine_tile<kSign, decltype(size)::value, decltype(packs)::value>(
              weights, i, first, Strip<T>{rows, column}, next, count, out);
        });
      };
      int column = 0;
      for (; column + kStrip <= width; column += kStrip) strip(column, Constant<kStripPacks>{});
      for (; column < width; column += kRest) strip(column, Constant<kRest / kLanes>{});
    }
  }

  FSL_STAGE void blend(const float* centre, const float* scales, const Picked<const Bf16> terms,
                       int k, int count, int width, Matrix<Bf16> out) {
    constexpr int kPacks = kWidePad / kLanes, kAhead = 4;
    for (int row = 0; row < count; ++row) {
      const int ahead = lesser(row + kAhead, count - 1);
      Bf16* to = out[row];
      for (int column = 0; column < width; column += kWidePad) {
        Pack sum[kPacks];
        FSL_UNROLL
        for (int p = 0; p < kPacks; ++p) sum[p] = load(centre + column + p * kLanes);
        for (int j = 0; j < k; ++j) {
          const Bf16* term = terms[int64_t(row) * k + j] + column;
          __builtin_prefetch(terms[int64_t(ahead) * k + j] + column);
          FSL_UNROLL
          for (int p = 0; p < kPacks; ++p) sum[p] += scales[j] * load(term + p * kLanes);
        }
        FSL_UNROLL
        for (int p = 0; p < kPacks; ++p) store(to + column + p * kLanes, sum[p]);
      }
    }
  }

 private:
  Worker& worker_;
};

}  // namespace fastfsl::FASTFSL_TARGET
