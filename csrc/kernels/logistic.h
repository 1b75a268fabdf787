// Logistic regression on a caller's rows, kept in float32.
#pragma once

#include "kernels/logistic_solver.h"

namespace fastfsl::FASTFSL_TARGET {

class Logistic {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Logistic(const LogisticArgs& args, Arena& arena)
      : bank_(args.bank),
        labels_(args.labels),
        readout_(args.readout, args.solver.classes, arena),
        solver_(args.solver, args.bank.width, 1, arena) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    const auto& rows = solver_.rows;
    const Unpadded x{bank_, episode * rows.count};
    float* origin = solver_.origin;
    // A running mean, because a sum of large offsets would lose digits.
    for (int r = 0; r < rows.count; ++r) {
      const float share = 1.f / (r + 1);
      team.own_packs(rows.width, [&](int i) {
        const Pack before = r ? load(origin + i) : Pack{};
        store(origin + i, before + share * (x.read(x[r], i) - before));
      });
    }
    team.each(rows.count, [&](int r) { rows.set_label(r, labels_[x.first + r]); });
    team.grid(rows.count, rows.width,
              [&](int r, int i) { store(rows.x[r] + i, x.read(x[r], i) - load(origin + i)); });
    readout_.write(team, episode, solver_.solve(team, episode));
  }

 private:
  const Bank bank_;
  const int32_t* const labels_;
  const Readout readout_;
  LogisticSolver<float> solver_;
};

}  // namespace fastfsl::FASTFSL_TARGET
