// The two ends of a fit that works in the span of an episode's rows: their dot products with each
// other, and the classifier that is a weighted sum of them. The rows never leave the cache.
#pragma once

#include "kernels/readout.h"

namespace fastfsl::FASTFSL_TARGET {

// An episode's rows, less `origin`.
struct Gathered {
  FSL_ANYWHERE Gathered(const SpanArgs& args, Arena& arena)
      : args(args),
        width(round_up(args.bank.width, kPad)),
        origin(arena.array<float>(width)),
        rows(arena.matrix<float>(args.rows, width)) {}

  FSL_STAGE void gather(Team& team, int64_t episode) const {
    const int count = args.rows;
    const Centred source{args.bank, args.index + episode * count, origin};
    const Matrix<float> x = rows;
    team.packs(width, [&](int i) {
      store(origin + i, args.centred ? load_within(source[0], i, args.bank.width) : Pack{});
    });
    for (int r = 0; r < count; ++r) {
      const float *from = source[r], *ahead = source[lesser(r + 3, count - 1)];
      team.own_packs(width, [&](int i) {
        team.prefetch(ahead + i);
        store(x[r] + i, source.read(from, i));
      });
    }
    team.packs(args.centred ? width : 0, [&](int i) {
      Pack mean = {};
      for (int r = 0; r < count; ++r) mean += load(x[r] + i);
      mean /= float(count);
      for (int r = 0; r < count; ++r) store(x[r] + i, load(x[r] + i) - mean);
      store(origin + i, load(origin + i) + mean);
    });
  }

  const SpanArgs args;
  const int width;
  float* const origin;
  const Matrix<float> rows;
};

class Gram {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Gram(const GramArgs& args, Arena& arena)
      : out_(args.gram),
        upper_(arena.matrix<float>(args.span.rows, round_up(args.span.rows, kPad))),
        span_(args.span, arena) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    const int count = span_.args.rows;
    const Matrix<float> upper = upper_, out{out_ + episode * count * count, count};
    span_.gather(team, episode);
    team.pairs<Pairs::kUpperDots>(span_.rows, count, span_.rows, count, span_.width, upper);
    team.cells(count, count, [&](int i, int j) { out[i][j] = upper[lesser(i, j)][greater(i, j)]; });
  }

 private:
  float* const out_;
  const Matrix<float> upper_;
  const Gathered span_;
};

class Dual {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Dual(const DualArgs& args, Arena& arena)
      : args_(args),
        readout_(args.readout, args.classes, arena),
        weight_(arena.matrix<float>(args.classes, round_up(args.span.bank.width, kPad) + kPad)),
        span_(args.span, arena) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    const int count = span_.args.rows, classes = args_.classes, width = span_.width;
    const Matrix<float> weight = weight_, shares{args_.shares + episode * classes * count, count};
    span_.gather(team, episode);
    team.grid(classes, width, [&](int c, int i) { store(weight[c] + i, Pack{}); });
    team.each(classes, [&](int c) { weight[c][width] = args_.bias[episode * classes + c]; });
    team.combine<Sign::kPlus>(shares, classes, span_.rows, count, width, weight);
    readout_.write(team, episode, {weight, span_.origin, classes, width, 1});
  }

 private:
  const DualArgs args_;
  const Readout readout_;
  const Matrix<float> weight_;
  const Gathered span_;
};

}  // namespace fastfsl::FASTFSL_TARGET
