// On the GPU a team is one thread block. docs/architecture.md states what each call means.
// Every call but own_packs ends in a barrier, so the next may read whatever it wrote.
#pragma once

#include "tiles.h"

namespace fastfsl::FASTFSL_TARGET {

class Team {
 public:
  static constexpr int kThreads = 128, kWarps = kThreads / kWarp;
  // 128 KB at d = 512, to be still in the level 2 cache for a second sweep.
  static constexpr int kSlabRows = 128;

  // In shared memory: how warps hand each other their totals.
  struct Scratch {
    float totals[4][kWarps];
    uint16_t zero;
  };

  FSL_DEVICE explicit Team(Scratch& scratch) : scratch_(scratch) {
    if (threadIdx.x == 0) scratch.zero = 0;
    sync();
  }

  // A running kernel cannot hear the host, which listens between launches.
  FSL_DEVICE bool interrupted() { return false; }

  FSL_DEVICE void sync() { __syncthreads(); }

  FSL_DEVICE void prefetch(const float*) {}

  template <class Body>
  FSL_DEVICE void own_packs(int width, Body body) {
    FSL_ROLLED
    for (int column = thread(); column < width; column += kThreads) body(column);
  }

  template <class Body>
  FSL_DEVICE void each(int count, Body body) {
    own_packs(count, body);
    sync();
  }

  template <class Body>
  FSL_DEVICE void once(Body body) {
    if (thread() == 0) body();
    sync();
  }

  template <class Body>
  FSL_DEVICE void packs(int width, Body body) {
    each(width, body);
  }

  // Steps through the cells in row order, without a division for each.
  template <class Body>
  FSL_DEVICE void cells(int rows, int width, Body body) {
    if (width > 0) {
      const int down = kThreads / width, across = kThreads % width;
      for (int row = thread() / width, column = thread() % width; row < rows;) {
        body(row, column);
        column += across;
        row += down + (column >= width);
        if (column >= width) column -= width;
      }
    }
    sync();
  }

  template <class Body>
  FSL_DEVICE void grid(int rows, int width, Body body) {
    cells(rows, width, body);
  }

  // Every thread gets the same bits, so that branches on them are uniform.
  template <int kCount, class Body>
  FSL_DEVICE Several<kCount> sums(int width, Body body) {
    static_assert(kCount * sizeof(float[kWarps]) <= sizeof(Scratch));
    Several<kCount> partial = {}, result = {};
    own_packs(width, [&](int column) { body(column, partial); });
    FSL_UNROLL
    for (int i = 0; i < kCount; ++i) {
      FSL_UNROLL
      for (int mask = 1; mask < kWarp; mask *= 2) partial[i] += from_partner(partial[i], mask);
      if (lane() == 0) scratch_.totals[i][warp()] = partial[i];
    }
    sync();
    FSL_UNROLL
    for (int n = 0; n < kCount * kWarps; ++n) {
      result[n / kWarps] += scratch_.totals[n / kWarps][n % kWarps];
    }
    sync();  // everyone has read the totals before the next call overwrites them
    return result;
  }

  // Each thread takes a run of the numbers, and a scan tells it where its choices go.
  // Floats count exactly here, as there are under 2^24.
  template <class Test>
  FSL_DEVICE int select(int count, int32_t* chosen, Test test) {
    const int run = (count + kThreads - 1) / kThreads;
    const int begin = thread() * run, end = lesser(begin + run, count);
    float found = 0, before = 0, total = 0;
    for (int i = begin; i < end; ++i) found += test(i);
    FSL_UNROLL
    for (int mask = 1; mask < kWarp; mask *= 2) {
      const float other = from_partner(found, mask);
      before += lane() & mask ? other : 0;
      found += other;
    }
    if (lane() == 0) scratch_.totals[0][warp()] = found;
    sync();
    for (int w = 0; w < kWarps; ++w) {
      before += w < warp() ? scratch_.totals[0][w] : 0;
      total += scratch_.totals[0][w];
    }
    for (int i = begin, at = int(before); i < end; ++i) {
      if (test(i)) chosen[at++] = i;
    }
    sync();
    return int(total);
  }

  // Neighbouring warps take the same rows of `b`, which so come from device memory once.
  template <Pairs kKind, class Source>
  FSL_STAGE void pairs(Matrix<float> a, int a_rows, const Source b, int b_rows, int width,
                       Matrix<float> out) {
    const int down = (a_rows + kTileRows - 1) / kTileRows;
    for (int row = warp(), left = 0; down > 0; row += kWarps) {
      left += row / down * kPairColumns;
      row %= down;
      if (left >= b_rows) break;
      if (kKind == Pairs::kUpperDots && left + kPairColumns <= row * kTileRows) continue;
      pair_tile<kKind>(lane(), a, row * kTileRows, a_rows, b, left, b_rows, width, out);
    }
    sync();
  }

  // With fewer tiles than warps, several warps split a tile's rows of `b`, and add in turn.
  template <Sign kSign, class Weights, class Source>
  FSL_STAGE void combine(const Weights weights, int out_rows, const Source b, int b_rows, int width,
                         Matrix<float> out) {
    using T = typename Source::Element;
    constexpr int kStrip = kStripLanes * kPieceColumns<T>;
    if (b_rows == 0) return;
    const int down = (out_rows + kTileRows - 1) / kTileRows,
              tiles = down * ((width + kStrip - 1) / kStrip);
    const int turns = greater(lesser(kWarps / tiles, b_rows / kLeastSplit), 1);
    const int turn = turns > 1 ? warp() / tiles : 0, run = (b_rows + turns - 1) / turns;
    // With turns there is one tile for every warp, if only an empty one, as they all must sync.
    for (int tile = warp(); tile < (turns > 1 ? kWarps : tiles); tile += kWarps) {
      const int top = tile % tiles % down * kTileRows;
      const int column = tile % tiles / down * kStrip + lane() % kStripLanes * kPieceColumns<T>;
      const int end = column < width ? lesser((turn + 1) * run, b_rows) : 0;
      const auto totals = combine_tile(lane(), weights, top, out_rows, b, turn * run, end, column);
      const int row = top + lane() / kStripLanes;
      for (int now = 0; now < turns; ++now) {
        if (now > 0) sync();
        if (now == turn && row < out_rows && column < width) {
          add_totals<kSign>(totals, out[row] + column);
        }
      }
    }
    sync();
  }

  FSL_STAGE void blend(const float* centre, const float* scales, const Picked<const Bf16> terms,
                       int k, int count, int width, Matrix<Bf16> out) {
    constexpr int kColumns = kPieceColumns<Bf16>;
    cells((count + kBlendRows - 1) / kBlendRows, width / kColumns, [&](int down, int across) {
      blend_tile(centre, scales, terms, k, down * kBlendRows, count, across * kColumns, out);
    });
  }

 private:
  static constexpr int kLeastSplit = 64;  // rows; fewer do not repay a barrier

  // The zero must be read again after every barrier. That keeps the compiler from working out all
  // the calls' addresses ahead of a solver's loop, and then spilling them.
  FSL_DEVICE int thread() const { return threadIdx.x + scratch_.zero; }
  FSL_DEVICE int lane() const { return thread() % kWarp; }
  FSL_DEVICE int warp() const { return thread() / kWarp; }

  Scratch& scratch_;
};

}  // namespace fastfsl::FASTFSL_TARGET
