// The data term of logistic regression: every row's logits and residuals, and their gradient.
//
// All three are updated by increments. That lets rows sit out steps and catch up later, and it
// makes bf16 operands harmless: their rounding shrinks with the steps. A softmax ignores a common
// shift, so products with the rows are taken for all classes but the first.
#pragma once

#include "team.h"

namespace fastfsl::FASTFSL_TARGET {

// Rows are addressed by position: those that take part in steps come first. Vectors of parameters
// are [classes][width + kPad], with the bias in column `width`.
template <class T>
class LogisticRows {
 public:
  FSL_ANYWHERE LogisticRows(int count, int classes, int width, Arena& arena)
      : count(count),
        padded(round_up(count, kPad)),
        classes(classes),
        width(width),
        gradient(arena.matrix<float>(classes, width + kPad)),
        relative_(arena.matrix<Operand<T>>(classes, width)),
        change_(arena.matrix<Operand<T>>(classes, padded)),
        order_(arena.array<int32_t>(padded)),
        chosen_(arena.array<int32_t>(padded + 1)),
        labels_(arena.array<float>(padded)),
        margins_(arena.matrix<float>(classes, padded)),
        residuals_(arena.matrix<float>(classes, padded)),
        rates_(arena.matrix<float>(classes, padded)),
        x(arena.matrix<T>(count, width)) {}

  FSL_DEVICE void set_label(int row, int label) const { labels_[row] = float(label); }

  // Zero weights. Positions past `count` hold rows so sure of class 0 that they never matter.
  FSL_STAGE void reset(Team& team) const {
    team.each(padded, [&](int r) {
      order_[r] = r < count ? r : 0;
      if (r >= count) labels_[r] = 0;
    });
    team.cells(classes, padded,
               [&](int c, int r) { margins_[c][r] = r >= count && c ? -1e30f : 0; });
    forget_gradient(team);
  }

  FSL_DEVICE void forget_gradient(Team& team) const {
    team.grid(classes, padded, [&](int c, int r) { store(residuals_[c] + r, Pack{}); });
    team.grid(classes, width + kPad, [&](int c, int i) { store(gradient[c] + i, Pack{}); });
  }

  // Each class's sum of rows, and in the bias's column its size. Only right after reset().
  FSL_STAGE void class_sums(Team& team, Matrix<float> sums) const {
    team.grid(classes, width + kPad, [&](int c, int i) { store(sums[c] + i, Pack{}); });
    team.grid(classes, padded, [&](int c, int r) {
      const Pack real = load(margins_[1] + r) == 0.f ? splat(1) : Pack{};
      store(change_[c] + r, load(labels_ + r) == float(c) ? real : Pack{});
    });
    accumulate(team, 0, 0, padded, sums);
  }

  // Finds how fast a move along `direction` changes the margins at positions [begin, end).
  FSL_STAGE void aim(Team& team, Matrix<float> direction, int begin, int end) const {
    team.grid(classes - 1, width, [&](int c, int i) {
      store(relative_[c] + i, load(direction[c + 1] + i) - load(direction[0] + i));
    });
    team.pairs<Pairs::kDots>(relative_, classes - 1, Picked<T>{x, order_ + begin}, end - begin,
                             width, rates_.from(1, begin));
    team.packs(end - begin, [&](int offset) {
      const int r = begin + offset;
      const Pack label = load(labels_ + r);
      const auto rate = [&](int c) {
        return load(rates_[c] + r) + (direction[c][width] - direction[0][width]);
      };
      Pack own = {};
      for (int c = 1; c < classes; ++c) own = label == float(c) ? rate(c) : own;
      for (int c = 1; c < classes; ++c) store(rates_[c] + r, rate(c) - own);
      store(rates_[0] + r, -own);
    });
  }

  // First and second derivative of the loss at positions [0, end), `length` along the aim.
  FSL_STAGE Several<2> derivatives(Team& team, int end, float length) const {
    return team.sums<2>(end, [&](int r, auto& sum) {
      const auto margin = [&](int c) {
        return load(margins_[c] + r) + length * load(rates_[c] + r);
      };
      Pack top = {}, total = {}, first = {}, second = {};
      for (int c = 0; c < classes; ++c) top = greater(top, margin(c));
      for (int c = 0; c < classes; ++c) {
        const Pack odds = exponential(margin(c) - top), rate = load(rates_[c] + r);
        total += odds;
        first += odds * rate;
        second += odds * rate * rate;
      }
      const Pack inverse = 1.f / total, slope = first * inverse;
      sum[0] += slope;
      sum[1] += greater(second * inverse - slope * slope, Pack{});
    });
  }

  // Moves positions [begin, end) `length` along the aim, and brings the gradient up to date.
  FSL_STAGE void advance(Team& team, int begin, int end, float length) const {
    team.packs(end - begin, [&](int offset) {
      const int r = begin + offset;
      const Pack label = load(labels_ + r);
      Pack top = {}, total = {}, wrong = {};
      for (int c = 0; c < classes; ++c) {
        const Pack margin = load(margins_[c] + r) + length * load(rates_[c] + r);
        store(margins_[c] + r, margin);
        top = greater(top, margin);
      }
      for (int c = 0; c < classes; ++c) {
        const Pack odds = exponential(load(margins_[c] + r) - top);
        store(rates_[c] + r, odds);
        total += odds;
        wrong += label == float(c) ? Pack{} : odds;
      }
      const Pack inverse = 1.f / total;
      for (int c = 0; c < classes; ++c) {
        // -wrong is p - 1 without the cancellation.
        const Pack residual = (label == float(c) ? -wrong : load(rates_[c] + r)) * inverse;
        const Pack counted = load(residuals_[c] + r);
        store(change_[c] + r, residual - counted);
        // Keep what the gradient was really given, so that the next step repays the rounding.
        store(residuals_[c] + r, counted + load(change_[c] + r));
      }
    });
    accumulate(team, 1, begin, end, gradient);
  }

  // The sum over rows of p(1 - p) for one class. A row that is surely wrong has none, but counts
  // for some: it would otherwise ask for an endless step.
  FSL_DEVICE float curvature(Team& team, int c) const {
    return team.sums<1>(padded, [&](int r, auto& sum) {
      const Pack size = magnitude(load(residuals_[c] + r));
      sum[0] += size * greater(1.f - size, splat(0.05f));
    })[0];
  }

  // Puts first the rows whose error is at least `share` of the typical one, and counts them.
  FSL_STAGE int choose(Team& team, float share) {
    float* errors = rates_[0];
    const float total = team.sums<1>(padded, [&](int r, auto& sum) {
      Pack error = {};
      for (int c = 0; c < classes; ++c) error = greater(error, magnitude(load(residuals_[c] + r)));
      store(errors + r, error);
      sum[0] += lesser(error, splat(0.1f));  // a few gross errors are not typical
    })[0];
    const float least = share * total / count;
    int32_t* chosen = chosen_;
    const int active = team.select(padded, chosen, [&](int r) { return errors[r] >= least; });
    team.select(padded, chosen + active, [&](int r) { return !(errors[r] >= least); });
    reorder(team, margins_);
    reorder(team, residuals_);
    reorder(team, labels_);
    reorder(team, order_);
    return round_up(active, kPad);
  }

  const int count, padded, classes, width;
  const Matrix<float> gradient;  // row 0 is left out: the rows sum to zero

 private:
  // Adds change_ times the rows at positions [begin, end) to `out`, from class `first` on.
  FSL_STAGE void accumulate(Team& team, int first, int begin, int end, Matrix<float> out) const {
    team.combine<Sign::kPlus>(change_.from(first, begin), classes - first,
                              Picked<T>{x, order_ + begin}, end - begin, width, out.from(first));
    for (int c = first; c < classes; ++c) {
      const Operand<T>* change = change_[c] + begin;
      const float total =
          team.sums<1>(end - begin, [&](int r, auto& sum) { sum[0] += load(change + r); })[0];
      team.once([&] { out[c][width] += total; });
    }
  }

  // Between steps the rates are free to serve as the second buffer.
  FSL_DEVICE void reorder(Team& team, Matrix<float>& values) {
    const Matrix<float> from = values, to = rates_;
    const int32_t* chosen = chosen_;
    team.cells(classes, padded, [&](int c, int r) { to[c][r] = from[c][chosen[r]]; });
    team.once([&] { exchange(values, rates_); });
  }

  template <class Value>
  FSL_DEVICE void reorder(Team& team, Value* values) {
    float* spare = rates_[0];  // holds row numbers exactly, as there are under 2^24
    const int32_t* chosen = chosen_;
    team.each(padded, [&](int r) { spare[r] = float(values[chosen[r]]); });
    team.each(padded, [&](int r) { values[r] = Value(spare[r]); });
  }

  const Matrix<Operand<T>> relative_, change_;
  int32_t *const order_, *const chosen_;
  float* const labels_;
  // A margin is a logit less the logit of the row's own class.
  Matrix<float> margins_, residuals_, rates_;

 public:
  const Matrix<T> x;  // centred; the caller fills it and the labels
};

}  // namespace fastfsl::FASTFSL_TARGET
