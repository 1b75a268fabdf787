// The end of every fit: writes the head, the queries' scores or only their predictions.
// Queries are read straight from the bank, once.
#pragma once

#include "team.h"

namespace fastfsl::FASTFSL_TARGET {

// Class c scores gain * (weight[c] . (x - origin) + weight[c][width]).
struct Classifier {
  Matrix<float> weight;
  const float* origin;
  int classes, width;
  float gain;
};

class Readout {
 public:
  FSL_ANYWHERE Readout(const ReadoutArgs& args, int classes, Arena& arena)
      : args_(args), scores_(arena.matrix<float>(classes, kQueries)) {}

  FSL_STAGE void write(Team& team, int64_t episode, const Classifier model) const {
    if (args_.weight) write_head(team, episode, model);
    for (int first = 0; first < args_.queries; first += kQueries) {
      const int count = lesser(+kQueries, args_.queries - first), classes = model.classes;
      const int64_t at = episode * args_.queries + first;
      team.pairs<Pairs::kDots>(model.weight, classes,
                               Centred{args_.bank, args_.query + at, model.origin}, count,
                               model.width, scores_);
      const auto score = [&](int q, int c) { return scores_[c][q] + model.weight[c][model.width]; };
      if (args_.scores) {
        team.cells(count, classes, [&](int q, int c) {
          args_.scores[(at + q) * classes + c] = model.gain * score(q, c);
        });
      }
      if (args_.predictions) write_predictions(team, model, count, args_.predictions + at);
    }
  }

 private:
  static constexpr int kQueries = 112;

  FSL_DEVICE void write_head(Team& team, int64_t episode, const Classifier& model) const {
    const int width = args_.bank.width;
    team.cells(model.classes, width, [&](int c, int i) {
      args_.weight[(episode * model.classes + c) * width + i] = model.gain * model.weight[c][i];
    });
    for (int c = 0; c < model.classes; ++c) {
      const float* weight = model.weight[c];
      const float shift = team.sums<1>(model.width, [&](int i, auto& sum) {
        sum[0] += load(weight + i) * load(model.origin + i);
      })[0];
      team.once([&] {
        args_.bias[episode * model.classes + c] = model.gain * (weight[model.width] - shift);
      });
    }
  }

  // Ties go to the lower class.
  FSL_DEVICE void write_predictions(Team& team, const Classifier& model, int count,
                                    int16_t* predictions) const {
    team.packs(count, [&](int q) {
      Pack best = splat(-kInfinity), winner = {};
      for (int c = 0; c < model.classes; ++c) {
        const Pack score = load_within(scores_[c], q, count) + model.weight[c][model.width];
        winner = score > best ? splat(float(c)) : winner;
        best = greater(best, score);
      }
      store(scores_[0] + q, winner);
    });
    team.each(count, [&](int q) { predictions[q] = int16_t(scores_[0][q]); });
  }

  const ReadoutArgs args_;
  const Matrix<float> scores_;
};

}  // namespace fastfsl::FASTFSL_TARGET
