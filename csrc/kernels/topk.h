// The k nearest centres of each point. Distances are sums of squared differences, which, unlike
// |x|^2 - 2 x.c + |c|^2, lose nothing to cancellation; only a tile of them ever exists.
#pragma once

#include "team.h"

namespace fastfsl::FASTFSL_TARGET {

class Topk {
 public:
  static constexpr int kPerItem = 60;

  FSL_ANYWHERE Topk(const TopkArgs& args, Arena& arena)
      : args_(args),
        width_(round_up(args.points.width, kPad)),
        squares_(arena.matrix<float>(kPerItem, kCentres)),
        points_(arena.matrix<float>(kPerItem, width_)) {}

  FSL_DEVICE void run(Team& team, int64_t item) {
    const Unpadded points{args_.points, item * kPerItem};
    const int count = int(lesser<int64_t>(kPerItem, args_.point_count - points.first)), k = args_.k;
    const auto heap_of = [&](int p) {
      return Heap{args_.distances + (points.first + p) * k, args_.indices + (points.first + p) * k};
    };
    team.grid(count, width_,
              [&](int p, int i) { store(points_[p] + i, points.read(points[p], i)); });
    team.cells(count, k, [&](int p, int j) { heap_of(p).set(j, kInfinity, args_.centre_count); });
    for (int first = 0; first < args_.centre_count; first += kCentres) {
      const int centres = lesser(+kCentres, args_.centre_count - first);
      team.pairs<Pairs::kSquaredDistances>(points_, count, Unpadded{args_.centres, first}, centres,
                                           width_, squares_);
      team.each(count, [&](int p) {
        const Heap heap = heap_of(p);
        const float* squares = squares_[p];
        float farthest = heap.squares[0];
        for (int j = 0; j < centres; ++j) {
          if (squares[j] >= farthest) continue;
          heap.replace_top(k, squares[j], first + j);
          farthest = heap.squares[0];
        }
      });
    }
    team.each(count, [&](int p) { heap_of(p).sort(k); });
  }

 private:
  static constexpr int kCentres = 128;

  // The best so far, farthest on top. Of two equal distances, the higher index is the farther.
  struct Heap {
    float* squares;
    int64_t* indices;

    FSL_DEVICE void set(int at, float square, int64_t index) const {
      squares[at] = square;
      indices[at] = index;
    }

    FSL_DEVICE bool farther(int at, float square, int64_t index) const {
      return (squares[at] > square) | ((squares[at] == square) & (indices[at] > index));
    }

    FSL_DEVICE void replace_top(int size, float square, int64_t index) const {
      int at = 0;
      for (int child = 1; child < size; child = 2 * at + 1) {
        if (child + 1 < size) child += farther(child + 1, squares[child], indices[child]);
        if (!farther(child, square, index)) break;
        set(at, squares[child], indices[child]);
        at = child;
      }
      set(at, square, index);
    }

    // Leaves distances, no longer squared, nearest first.
    FSL_DEVICE void sort(int size) const {
      while (size-- > 0) {
        const float square = squares[0];
        const int64_t index = indices[0];
        replace_top(size, squares[size], indices[size]);
        set(size, root(square), index);
      }
    }
  };

  const TopkArgs args_;
  const int width_;
  const Matrix<float> squares_, points_;
};

}  // namespace fastfsl::FASTFSL_TARGET
