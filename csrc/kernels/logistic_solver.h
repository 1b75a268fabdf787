// Minimises summed cross-entropy + |W|^2 / 2C by preconditioned conjugate gradients.
//
// A step reads its rows twice, forward and backward; between the two, a line search on the
// stored logits costs no reading at all. Rows that are already well classified sit out a round of
// steps with their residuals frozen. Every round ends with all rows caught up, and only then may
// the fit stop.
#pragma once

#include "kernels/logistic_preconditioner.h"
#include "kernels/readout.h"

namespace fastfsl::FASTFSL_TARGET {

template <class T>
class LogisticSolver {
 public:
  // Every `stride`-th row is enough to estimate the columns' variances.
  FSL_ANYWHERE LogisticSolver(const SolverArgs& args, int features, int stride, Arena& arena)
      : args_(args),
        classes_(args.classes),
        width_(round_up(features, kWidePad)),
        variance_stride_(stride),
        origin(arena.array<float>(width_)),
        rows(args.rows, classes_, width_, arena),
        preconditioner_(classes_, width_, 1 / args.C, arena),
        weight_(vector(arena)),
        round_start_(vector(arena)),
        gradient_(vector(arena)),
        gradient_change_(vector(arena)),
        descent_(vector(arena)),
        direction_(vector(arena)) {}

  FSL_STAGE Classifier solve(Team& team, int64_t episode) {
    start(team);
    float share = args_.rows < kFewRows ? 0 : kSitOutShare, last_error = kInfinity, peak = 0;
    // `reach` is the most by which P lately overrated the curvature, and so underrates the error:
    // a step's length, times `carried`, its direction's squared size over the descent's.
    float reach = 1, carried = 0;
    int steps = 0;
    for (int round = 0; steps < args_.max_steps && !team.interrupted(); ++round) {
      const float floor = kResolution * preconditioner_.update(team, rows);
      Progress now = measure(team, round == 0);
      if (now.gradient < kDrift * peak) {
        rebuild_gradient(team);
        now = measure(team, false);
        peak = 0;
      }
      const auto goal = [&] {
        return args_.tolerance * args_.tolerance * now.weight / reach + floor;
      };
      if (!(now.error > goal())) break;
      if (round > 1 && now.error > 0.5f * last_error) share *= 0.3f;
      last_error = now.error;
      const int active = share > 1e-3f ? rows.choose(team, share) : rows.padded;
      for_vector(team, [&](int c, int i) { store(round_start_[c] + i, load(weight_[c] + i)); });
      const int last_step = lesser(steps + kRoundSteps, args_.max_steps);
      do {
        peak = greater(peak, now.gradient);
        carried = 1 + now.momentum * carried;
        reach = greater(greater(kReachDecay * reach, 1.f), carried * step(team, now, active));
        now = measure(team, true);
      } while (++steps < last_step && now.error > greater(kRoundGain * last_error, 0.5f * goal()) &&
               now.moved < kRoundMove * now.size && !team.interrupted());
      catch_up(team, active);
    }
    team.once([&] { args_.steps[episode] = steps; });
    return {weight_, origin, classes_, width_, 1};
  }

 private:
  static constexpr int kFewRows = 128;         // with fewer, sitting out saves nothing
  static constexpr float kSitOutShare = 0.3f;  // of the typical error; less after a poor round
  static constexpr int kRoundSteps = 25;
  static constexpr float kReachDecay = 0.98f;
  // These four compare squared sizes.
  static constexpr float kRoundGain = 0.04f;    // a round ends when the error has fallen to this
  static constexpr float kRoundMove = 0.2f;     // or when the weights have moved this far
  static constexpr float kDrift = 1e-8f;        // a gradient that fell so far is mostly rounding
  static constexpr float kResolution = 1e-12f;  // of a float32 logit

  // Squared sizes: `weight` leaves out the bias; `error` is g'Pg, which estimates the squared
  // distance to the optimum in the Hessian's norm.
  struct Progress {
    float error, weight, size, moved, gradient, momentum;
  };

  FSL_ANYWHERE Matrix<float> vector(Arena& arena) const {
    return arena.matrix<float>(classes_, width_ + kPad);
  }

  template <class Body>
  FSL_DEVICE void for_vector(Team& team, Body body) const {
    team.grid(classes_, width_ + kPad, body);
  }

  FSL_DEVICE float penalty(int column) const { return preconditioner_.penalty(column); }
  FSL_DEVICE Pack variance(int column) const { return load(preconditioner_.variance + column); }

  // Takes out what the classes have in common, which changes no probability.
  FSL_DEVICE void centre(Matrix<float> vector, int i) const {
    Pack mean = {};
    for (int c = 0; c < classes_; ++c) mean += load(vector[c] + i);
    mean /= float(classes_);
    for (int c = 0; c < classes_; ++c) store(vector[c] + i, load(vector[c] + i) - mean);
  }

  // Starts from the best multiple of a diagonal LDA.
  FSL_STAGE void start(Team& team) {
    rows.reset(team);
    const float typical = preconditioner_.describe(team, rows, variance_stride_) + 1e-30f;
    for (int c = 0; c < classes_; ++c) {
      const float norm = team.sums<1>(width_, [&](int i, auto& sum) {
        const Pack mean = load(preconditioner_.means[c] + i);
        const Pack weight = mean / (variance(i) + typical);
        store(direction_[c] + i, weight);
        sum[0] += weight * mean;
      })[0];
      team.each(kPad, [&](int i) { direction_[c][width_ + i] = i ? 0 : -0.5f * norm; });
    }
    const float stiffness = team.sums<1>(width_ + kPad, [&](int i, auto& sum) {
      centre(direction_, i);
      for (int c = 0; c < classes_; ++c) {
        sum[0] += penalty(i) * load(direction_[c] + i) * load(direction_[c] + i);
        store(weight_[c] + i, Pack{});
        store(round_start_[c] + i, Pack{});
      }
    })[0];
    rows.aim(team, direction_, 0, rows.padded);
    const auto at_zero = rows.derivatives(team, rows.padded, 0);
    move(team, rows.padded, search(team, rows.padded, at_zero, at_zero[0], stiffness, kInfinity));
    // No momentum for the first step.
    for_vector(team, [&](int c, int i) {
      store(direction_[c] + i, Pack{});
      store(gradient_[c] + i, Pack{});
    });
  }

  // Updates the gradient and the steepest descent in P's metric.
  FSL_STAGE Progress measure(Team& team, bool after_step) const {
    enum { kWeight, kSize, kMoved, kGradient };
    const auto sizes = team.sums<4>(width_ + kPad, [&](int i, auto& sum) {
      Pack others = {};
      for (int c = classes_ - 1; c >= 0; --c) {
        const Pack data = c ? load(rows.gradient[c] + i) : -others, weight = load(weight_[c] + i);
        const Pack gradient = data + penalty(i) * weight;
        const Pack moved = weight - load(round_start_[c] + i);
        others += data;
        if (after_step) store(gradient_change_[c] + i, gradient - load(gradient_[c] + i));
        store(gradient_[c] + i, gradient);
        sum[kWeight] += penalty(i) * weight * weight;
        sum[kSize] += variance(i) * weight * weight;
        sum[kMoved] += variance(i) * moved * moved;
        sum[kGradient] += gradient * gradient;
      }
    });
    preconditioner_.descend(team, gradient_, descent_);
    enum { kError, kTurn, kBend, kSlope };
    const auto total = team.sums<4>(width_ + kPad, [&](int i, auto& sum) {
      centre(descent_, i);
      for (int c = 0; c < classes_; ++c) {
        const Pack change = load(gradient_change_[c] + i), gradient = load(gradient_[c] + i);
        const Pack descent = load(descent_[c] + i), direction = load(direction_[c] + i);
        sum[kError] -= descent * gradient;
        sum[kTurn] -= descent * change;
        sum[kBend] += direction * change;
        sum[kSlope] += direction * gradient;
      }
    });
    // Hestenes and Stiefel's momentum, dropped unless the new direction clearly descends.
    float momentum = total[kBend] > 0 ? total[kTurn] / total[kBend] : 0;
    if (!(momentum > 0 && momentum * total[kSlope] < 0.9f * total[kError])) momentum = 0;
    return {total[kError], sizes[kWeight], sizes[kSize], sizes[kMoved], sizes[kGradient], momentum};
  }

  // Returns the length taken.
  FSL_STAGE float step(Team& team, const Progress now, int active) {
    enum { kSlope, kStiffness, kSize, kSums };
    const auto total = team.sums<kSums>(width_ + kPad, [&](int i, auto& sum) {
      for (int c = 0; c < classes_; ++c) {
        const Pack direction = load(descent_[c] + i) + now.momentum * load(direction_[c] + i);
        store(direction_[c] + i, direction);
        sum[kSlope] += direction * load(gradient_[c] + i);
        sum[kStiffness] += penalty(i) * direction * direction;
        sum[kSize] += variance(i) * direction * direction;
      }
    });
    // Frozen residuals describe their rows only nearby.
    const float longest = active < rows.padded ? root(now.size / total[kSize]) : kInfinity;
    rows.aim(team, direction_, 0, active);
    const auto at_zero = rows.derivatives(team, active, 0);
    const float length = search(team, active, at_zero, total[kSlope], total[kStiffness], longest);
    move(team, active, length);
    return length;
  }

  // Newton's method for the step's length, falling back on bisection.
  FSL_DEVICE float search(Team& team, int active, Several<2> loss, float first_slope,
                          float stiffness, float longest) const {
    if (!(first_slope < 0)) return 0;
    const float other_slope = first_slope - loss[0];
    float length = 0, low = 0, high = longest;
    for (int attempt = 0; attempt < 60; ++attempt) {
      const float slope = other_slope + length * stiffness + loss[0];
      (slope <= 0 ? low : high) = length;
      const float newton = length - slope / (stiffness + loss[1] + 1e-30f);
      const bool inside = newton >= low && newton <= high && newton < kInfinity;
      if (inside && magnitude(newton - length) <= 0.1f * length &&
          magnitude(slope) <= -0.3f * first_slope) {
        return newton;
      }
      if (low >= 0.99f * high || (!inside && high == kInfinity)) break;
      length = inside ? newton : 0.5f * (low + high);
      loss = rows.derivatives(team, active, length);
    }
    return low;
  }

  FSL_DEVICE void move(Team& team, int active, float length) const {
    for_vector(team, [&](int c, int i) {
      store(weight_[c] + i, load(weight_[c] + i) + length * load(direction_[c] + i));
    });
    rows.advance(team, 0, active, length);
  }

  // No line search comes between the two products here, so they share each slab's reading.
  FSL_STAGE void catch_up(Team& team, int active) const {
    for_vector(team, [&](int c, int i) {
      store(descent_[c] + i, load(weight_[c] + i) - load(round_start_[c] + i));
    });
    for (int begin = active; begin < rows.padded; begin += Team::kSlabRows) {
      const int end = lesser(begin + Team::kSlabRows, rows.padded);
      rows.aim(team, descent_, begin, end);
      rows.advance(team, begin, end, 1);
    }
  }

  // The second pass repays the first one's rounding to the operand type.
  FSL_STAGE void rebuild_gradient(Team& team) const {
    rows.forget_gradient(team);
    for (int pass = 0; pass < 2; ++pass) rows.advance(team, 0, rows.padded, 0);
  }

  const SolverArgs args_;
  const int classes_, width_, variance_stride_;

 public:
  float* const origin;  // what the caller took from every row
  LogisticRows<T> rows;

 private:
  const Preconditioner preconditioner_;
  const Matrix<float> weight_, round_start_, gradient_, gradient_change_, descent_, direction_;
};

}  // namespace fastfsl::FASTFSL_TARGET
