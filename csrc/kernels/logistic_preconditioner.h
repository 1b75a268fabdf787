// P, a cheap inverse of the Hessian: diagonal, but for the few directions that the class means
// span, where the rows vary far more than any one column shows.
#pragma once

#include "kernels/cholesky.h"
#include "kernels/logistic_rows.h"

namespace fastfsl::FASTFSL_TARGET {

// For class c, P = S_c (I - Q'Q) S_c. S_c is diagonal; I - Q'Q inverts I + B'B by Woodbury's
// identity, for the class means B scaled by the mean S.
class Preconditioner {
 public:
  FSL_ANYWHERE Preconditioner(int classes, int width, float penalty, Arena& arena)
      : variance(arena.array<float>(width + kPad)),
        means(arena.matrix<float>(classes, width + kPad)),
        classes_(classes),
        width_(width),
        square_(round_up(classes, kPad)),
        penalty_(penalty),
        inverse_diagonal_(arena.array<float>(classes)),
        overlap_(arena.matrix<float>(classes, square_)),
        scaling_(arena.matrix<float>(classes, width + kPad)),
        system_(arena.matrix<float>(classes, square_ + width)) {}

  FSL_DEVICE float penalty(int column) const { return column < width_ ? penalty_ : 0; }

  // Finds the class means, and from every `stride`-th row the columns' variances. Returns the
  // mean variance. The bias's column holds each class's share of the rows, and a variance of 1.
  template <class T>
  FSL_STAGE float describe(Team& team, const LogisticRows<T>& rows, int stride) const {
    rows.class_sums(team, means);
    team.grid(classes_, width_,
              [&](int c, int i) { store(means[c] + i, load(means[c] + i) / means[c][width_]); });
    team.each(classes_, [&](int c) { means[c][width_] /= rows.count; });
    const float share = 1.f / ((rows.count + stride - 1) / stride);
    team.own_packs(width_ + kPad, [&](int i) { store(variance + i, splat(i < width_ ? 0 : 1)); });
    for (int r = 0; r < rows.count; r += stride) {
      const T* x = rows.x[r];
      team.own_packs(width_, [&](int i) {
        store(variance + i, load(variance + i) + share * load(x + i) * load(x + i));
      });
    }
    return team.sums<1>(width_, [&](int i, auto& sum) { sum[0] += load(variance + i); })[0] /
           width_;
  }

  // Fits P to the rows' present curvature, and returns its total.
  template <class T>
  FSL_STAGE float update(Team& team, const LogisticRows<T>& rows) const {
    const auto scaling = [&](float curvature, int i) {
      return 1.f / root(penalty(i) + kColumnShare * curvature * load(variance + i));
    };
    float total = 1e-25f;
    for (int c = 0; c < classes_; ++c) total += rows.curvature(team, c);
    const float mean = total / classes_;
    for (int c = 0; c < classes_; ++c) {
      // Without the floor, a class with no curvature would follow the others' rounding without end.
      const float own = greater(rows.curvature(team, c), kLeastShare * mean);
      team.packs(width_ + kPad, [&](int i) { store(scaling_[c] + i, scaling(own, i)); });
    }
    const Matrix<float> b = system_.from(0, square_);
    team.grid(classes_, square_, [&](int c, int i) { store(system_[c] + i, Pack{}); });
    team.grid(classes_, width_, [&](int c, int i) {
      const float weight = root(kMeanShare * mean * means[c][width_]);
      store(b[c] + i, weight * scaling(mean, i) * load(means[c] + i));
    });
    team.pairs<Pairs::kUpperDots>(b, classes_, b, classes_, width_, system_);
    cholesky(team, system_, classes_, square_ + width_, 1, inverse_diagonal_);
    return total;
  }

  // out = -P gradient
  FSL_STAGE void descend(Team& team, Matrix<float> gradient, Matrix<float> out) const {
    const Matrix<float> q = system_.from(0, square_), scaling = scaling_;
    team.grid(classes_, width_ + kPad, [&](int c, int i) {
      store(out[c] + i, -load(scaling[c] + i) * load(gradient[c] + i));
    });
    team.pairs<Pairs::kDots>(out, classes_, q, classes_, width_, overlap_);
    team.combine<Sign::kMinus>(overlap_, classes_, q, classes_, width_, out);
    team.grid(classes_, width_ + kPad,
              [&](int c, int i) { store(out[c] + i, load(scaling[c] + i) * load(out[c] + i)); });
  }

  float* const variance;
  const Matrix<float> means;

 private:
  // Curvature sits in the few rows near a boundary, so most directions have less than its mean.
  static constexpr float kColumnShare = 0.3f, kMeanShare = 0.1f;
  static constexpr float kLeastShare = 0.01f;

  const int classes_, width_, square_;
  const float penalty_;
  float* const inverse_diagonal_;
  const Matrix<float> overlap_, scaling_, system_;
};

}  // namespace fastfsl::FASTFSL_TARGET
