// Shrinkage LDA. Gathering, the Gram matrix, its factor, the solve and the scoring are fused per
// episode, so nothing but the answer leaves the cache. Only Precision ever forms a d x d inverse.
#pragma once

#include "kernels/cholesky.h"
#include "kernels/readout.h"

namespace fastfsl::FASTFSL_TARGET {

// An episode's class means and scatter Z'Z, and the smaller of the two systems that invert it:
// the dual, ZZ' + ridge * I, or the primal, Z'Z + ridge * I.
struct Scatter {
  // `sides`: how many right-hand sides the system needs room for.
  FSL_ANYWHERE Scatter(const ShrinkageArgs& args, int sides, Arena& arena)
      : args(args),
        width(round_up(args.bank.width, kPad)),
        rank(args.ridge == kInfinity ? 0 : args.rows - args.classes),
        dual(rank < args.bank.width),
        size(dual ? rank : args.bank.width),
        sides_at(round_up(size, 4)),
        system_width(round_up(sides_at + round_up(sides, kPad), kPad)),
        origin(arena.array<float>(width)),
        inverse_diagonal(arena.array<float>(size)),
        system(arena.matrix<float>(size, system_width)),
        rows(arena.matrix<float>(round_up(rank, 4) + args.classes, width)) {}

  // The means follow Z, so that one product gives both ZZ' and the dual's right-hand sides.
  FSL_DEVICE Matrix<float> means() const { return rows.from(round_up(rank, 4)); }
  FSL_DEVICE Matrix<float> sides() const { return system.from(0, sides_at); }

  // One pass over the support. Each row's distance from the mean of its class's earlier rows
  // (Welford) gives a Z of full rank, with one row fewer a class than plain centring.
  FSL_STAGE void gather(Team& team, int64_t episode) const {
    const Centred support{args.bank, args.support + episode * args.rows, origin};
    const Matrix<float> mean = means();
    const int width = this->width, classes = args.classes;
    team.own_packs(width, [&](int i) {
      store(origin + i, load_within(support[0], i, args.bank.width));
      for (int spare = rank; spare < round_up(rank, 4); ++spare) store(rows[spare] + i, Pack{});
    });
    for (int c = 0; c < classes; ++c) {
      for (int r = args.starts[c], seen = 0; r < args.starts[c + 1]; ++r, ++seen) {
        const float *x = support[r], *ahead = support[lesser(r + 3, args.rows - 1)];
        float *running = mean[c], *z = rank && seen ? rows[r - c - 1] : nullptr;
        const float share = 1.f / (seen + 1), scale = root(seen * share);
        team.own_packs(width, [&](int i) {
          team.prefetch(ahead + i);
          const Pack before = seen ? load(running + i) : Pack{};
          const Pack gap = support.read(x, i) - before;
          store(running + i, before + share * gap);
          if (z) store(z + i, scale * gap);
        });
      }
    }
    team.packs(width, [&](int i) {
      Pack sum = {};
      for (int c = 0; c < classes; ++c) sum += load(mean[c] + i);
      const Pack old = load(origin + i), centre = old + sum / float(classes);
      for (int c = 0; c < classes; ++c) store(mean[c] + i, load(mean[c] + i) - (centre - old));
      store(origin + i, centre);
    });
  }

  // Fills the system's upper triangle and zeroes the rest. In the dual, Z's products with the
  // first `mean_count` means become the right-hand sides.
  FSL_STAGE void form(Team& team, int mean_count) const {
    team.grid(size, system_width, [&](int j, int i) { store(system[j] + i, Pack{}); });
    if (dual) {
      team.pairs<Pairs::kUpperDots>(rows, rank, rows, sides_at + mean_count, width, system);
      return;
    }
    for (int first = 0; first < size; first += kPanel) {
      team.combine<Sign::kPlus>(Transposed{rows.from(0, first)}, lesser(+kPanel, size - first),
                                rows.from(0, first), rank, width - first,
                                system.from(first, first));
    }
  }

  FSL_DEVICE void factor(Team& team, int64_t episode, int sides) const {
    const float least = cholesky(team, system, size, round_up(sides_at + sides, kPad), args.ridge,
                                 inverse_diagonal);
    team.once([&] { args.least_pivot[episode] = least; });
  }

  // The dual gives ridge times the inverse.
  FSL_DEVICE float gain() const {
    return dual && args.ridge != kInfinity ? args.gain / args.ridge : args.gain;
  }

  static constexpr int kPanel = 48;

  const ShrinkageArgs args;
  const int width, rank;
  const bool dual;
  const int size, sides_at, system_width;
  float *const origin, *const inverse_diagonal;
  const Matrix<float> system, rows;
};

class Lda {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Lda(const LdaArgs& args, Arena& arena)
      : classes_(args.shrinkage.classes),
        readout_(args.readout, classes_, arena),
        weight_(arena.matrix<float>(classes_, round_up(args.shrinkage.bank.width, kPad) + kPad)),
        scatter_(args.shrinkage, classes_, arena) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    const Scatter& s = scatter_;
    const Matrix<float> means = s.means(), solved = s.sides(), weight = weight_;
    s.gather(team, episode);
    s.form(team, classes_);
    if (!s.dual) team.cells(s.size, classes_, [&](int j, int c) { solved[j][c] = means[c][j]; });
    s.factor(team, episode, classes_);
    back_substitute(team, s.system, s.inverse_diagonal, s.size, solved, round_up(classes_, kPad));
    if (s.dual) {
      team.grid(classes_, s.width, [&](int c, int i) { store(weight[c] + i, load(means[c] + i)); });
      team.combine<Sign::kMinus>(Transposed{solved}, classes_, s.rows, s.rank, s.width, weight);
    } else {
      team.cells(classes_, s.width,
                 [&](int c, int j) { weight[c][j] = j < s.size ? solved[j][c] : 0; });
    }
    for (int c = 0; c < classes_; ++c) {
      const float norm = team.sums<1>(s.width, [&](int i, auto& sum) {
        sum[0] += load(weight[c] + i) * load(means[c] + i);
      })[0];
      team.once([&] { weight[c][s.width] = -0.5f * norm; });
    }
    readout_.write(team, episode, {weight, s.origin, classes_, s.width, s.gain()});
  }

 private:
  const int classes_;
  const Readout readout_;
  const Matrix<float> weight_;
  const Scatter scatter_;
};

// With Y = U'^-1 Z in the dual, the inverse is (I - Y'Y) / ridge; with Y = U'^-1 in the primal,
// it is Y'Y.
class Precision {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Precision(const PrecisionArgs& args, Arena& arena)
      : out_(args.precision),
        scatter_(args.shrinkage, args.shrinkage.bank.width, arena),
        panel_(arena.matrix<float>(Scatter::kPanel, scatter_.width)) {}

  FSL_DEVICE void run(Team& team, int64_t episode) {
    const Scatter& s = scatter_;
    const Matrix<float> y = s.sides(), panel = panel_;
    const int d = s.args.bank.width;
    s.gather(team, episode);
    s.form(team, 0);
    team.grid(s.size, s.width, [&](int j, int i) {
      store(y[j] + i, s.dual ? load(s.rows[j] + i) : columns_at(i) == float(j) ? splat(1) : Pack{});
    });
    s.factor(team, episode, s.width);
    const float scale = s.dual ? -s.gain() : s.gain(), identity = s.dual ? -1.f : 0.f;
    for (int first = 0; first < d; first += Scatter::kPanel) {
      const int count = lesser(+Scatter::kPanel, d - first);
      const int zeros = s.dual ? 0 : first;  // the primal's Y is lower triangular
      team.grid(count, s.width, [&](int r, int i) {
        store(panel[r] + i, columns_at(i) == float(first + r) ? splat(identity) : Pack{});
      });
      team.combine<Sign::kPlus>(Transposed{y.from(zeros, first)}, count, y.from(zeros),
                                s.size - zeros, s.width, panel);
      const Matrix<float> out{out_ + (episode * d + first) * d, d};
      team.cells(count, d, [&](int r, int i) { out[r][i] = scale * panel[r][i]; });
    }
  }

 private:
  float* const out_;
  const Scatter scatter_;
  const Matrix<float> panel_;
};

}  // namespace fastfsl::FASTFSL_TARGET
