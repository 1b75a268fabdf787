// The dot products of an episode's rows with each other. The rows are gathered into the cache, and
// only half of the products are worked out.
#pragma once

#include "team.h"

namespace fastfsl::FASTFSL_TARGET {

class Gram {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Gram(const GramArgs& args, Arena& arena)
      : args_(args),
        width_(round_up(args.bank.width, kPad)),
        origin_(arena.array<float>(width_)),
        upper_(arena.matrix<float>(args.rows, round_up(args.rows, kPad))),
        rows_(arena.matrix<float>(args.rows, width_)) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    const int count = args_.rows;
    const Centred source{args_.bank, args_.index + episode * count, origin_};
    const Matrix<float> rows = rows_, upper = upper_,
                        out{args_.gram + episode * count * count, count};
    team.packs(width_, [&](int i) {
      store(origin_ + i, args_.centred ? load_within(source[0], i, args_.bank.width) : Pack{});
    });
    team.grid(count, width_, [&](int r, int i) {
      team.prefetch(source[lesser(r + 3, count - 1)] + i);
      store(rows[r] + i, source.read(source[r], i));
    });
    if (args_.centred) {
      team.packs(width_, [&](int i) {
        Pack mean = {};
        for (int r = 0; r < count; ++r) mean += load(rows[r] + i);
        mean /= float(count);
        for (int r = 0; r < count; ++r) store(rows[r] + i, load(rows[r] + i) - mean);
      });
    }
    team.pairs<Pairs::kUpperDots>(rows, count, rows, count, width_, upper);
    team.cells(count, count, [&](int i, int j) { out[i][j] = upper[lesser(i, j)][greater(i, j)]; });
  }

 private:
  const GramArgs args_;
  const int width_;
  float* const origin_;
  const Matrix<float> upper_, rows_;
};

}  // namespace fastfsl::FASTFSL_TARGET
