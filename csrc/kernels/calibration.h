// The body of DC and PSDC: builds an episode's rows from the pool of draws, as bf16, and fits
// them where they lie. ops/calibration.py explains the plan that it follows.
#pragma once

#include "kernels/logistic_solver.h"
#include "kernels/philox.h"

namespace fastfsl::FASTFSL_TARGET {

class Calibration {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Calibration(const CalibrationArgs& args, Arena& arena)
      : args_(args),
        centre_(arena.array<float>(round_up(args.width, kWidePad))),
        solver_(args.solver, args.width, 1 + args.solver.rows / 512, arena),
        readout_(args.readout, args.solver.classes, arena),
        terms_(arena.array<int32_t>(int64_t(args.most_draws) * args.k)),
        shifts_(arena.matrix<float>(4, round_up(args.most_draws, kPad))) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    place_anchors(team, episode);
    for (int anchor = 0; anchor < args_.anchor_count; ++anchor) draw(team, episode, anchor);
    readout_.write(team, episode, solver_.solve(team, episode));
  }

 private:
  FSL_DEVICE Unpadded rows_of(const float* data, int64_t episode) const {
    return {{data, args_.width, args_.width}, episode * args_.anchor_count};
  }

  // The origin is the rows' expected mean.
  FSL_STAGE void place_anchors(Team& team, int64_t episode) const {
    const Unpadded anchors = rows_of(args_.anchors, episode);
    const Unpadded centres = rows_of(args_.centres, episode);
    const auto& rows = solver_.rows;
    team.packs(rows.width, [&](int i) {
      Pack sum = {};
      for (int a = 0; a < args_.anchor_count; ++a) {
        const float draws = float(args_.starts[a + 1] - args_.starts[a]);
        sum += anchors.read(anchors[a], i) + draws * centres.read(centres[a], i);
      }
      store(solver_.origin + i, sum / float(rows.count));
    });
    team.grid(args_.anchor_count, rows.width, [&](int a, int i) {
      store(rows.x[a] + i, anchors.read(anchors[a], i) - load(solver_.origin + i));
    });
    team.each(args_.anchor_count, [&](int a) { rows.set_label(a, args_.labels[a]); });
  }

  FSL_STAGE void draw(Team& team, int64_t episode, int anchor) const {
    const int first = args_.starts[anchor], count = args_.starts[anchor + 1] - first, k = args_.k;
    if (count == 0) return;
    const auto& rows = solver_.rows;
    const Unpadded centres = rows_of(args_.centres, episode);
    const int64_t neighbours = (centres.first + anchor) * k;
    team.packs(rows.width, [&](int i) {
      store(centre_ + i, centres.read(centres[anchor], i) - load(solver_.origin + i));
    });
    team.cells(k, count, [&](int j, int r) {
      const uint64_t source = args_.sources[neighbours + j] + r;
      terms_[int64_t(r) * k + j] =
          args_.slots[source / kDrawBlock] * kDrawBlock + source % kDrawBlock;
    });
    fill_normals(team, args_.shift_stream, args_.first_episode + episode, first, count, 1, shifts_);
    team.blend(centre_, args_.scales + neighbours, {{args_.cache, rows.width}, terms_}, k, count,
               rows.width, rows.x.from(first));
    team.each(count, [&](int r) {
      Bf16* x = rows.x[first + r];
      store(x,
            load(x) + (columns_at(0) == 0.f ? splat(args_.shift_scale * shifts_[0][r]) : Pack{}));
      rows.set_label(first + r, args_.labels[anchor]);
    });
  }

  const CalibrationArgs args_;
  float* const centre_;
  LogisticSolver<Bf16> solver_;
  const Readout readout_;
  int32_t* const terms_;
  const Matrix<float> shifts_;
};

}  // namespace fastfsl::FASTFSL_TARGET
