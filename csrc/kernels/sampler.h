// Draws episodes: classes, then each one's rows, by the first steps of a Fisher-Yates shuffle.
#pragma once

#include "kernels/philox.h"

namespace fastfsl::FASTFSL_TARGET {

class Sampler {
 public:
  static constexpr int kPerItem = 64;

  FSL_ANYWHERE Sampler(const SamplerArgs& args, Arena& arena)
      : args_(args),
        deck_size_(greater(args.classes, args.largest_class)),
        deck_(arena.array<int32_t>(deck_size_)),
        swaps_(arena.array<uint32_t>(round_up(greater(args.way, args.shot + args.query), 4))),
        classes_(arena.array<int32_t>(args.way)) {}

  FSL_DEVICE void run(Team& team, int64_t item) {
    const int64_t end = lesser((item + 1) * kPerItem, args_.episodes);
    team.once([&] {
      for (; ordered_ < deck_size_; ++ordered_) deck_[ordered_] = ordered_;
      for (int64_t episode = item * kPerItem; episode < end; ++episode) draw(episode);
    });
  }

 private:
  FSL_DEVICE void draw(int64_t episode) {
    deal(args_.class_stream, episode, 0, args_.classes, args_.way,
         [&](int t, int pick) { classes_[t] = pick; });
    for (int slot = 0; slot < args_.way; ++slot) {
      const int32_t* start = args_.starts + classes_[slot];
      const int32_t* members = args_.members + start[0];
      int32_t* support = args_.support + (episode * args_.way + slot) * args_.shot;
      int32_t* queries = args_.queries + (episode * args_.way + slot) * args_.query;
      const int size = start[1] - start[0], count = lesser(args_.shot + args_.query, size);
      deal(args_.row_stream, episode, slot + 1, size, count, [&](int t, int pick) {
        (t < args_.shot ? support[t] : queries[t - args_.shot]) = members[pick];
      });
    }
  }

  // Deals `count` of `size` cards, then puts the deck back in order: the cost ignores `size`.
  template <class Take>
  FSL_DEVICE void deal(Stream stream, int64_t episode, int hand, int size, int count, Take take) {
    for (int t = 0; t < count; t += 4) {
      const auto words = philox(t / 4, hand, episode, stream.purpose, stream.seed);
      FSL_UNROLL
      for (int w = 0; w < 4; ++w) swaps_[t + w] = words[w];
    }
    for (int t = 0; t < count; ++t) {
      swaps_[t] = t + uint32_t(uint64_t(swaps_[t]) * (size - t) >> 32);
      take(t, deck_[swaps_[t]]);
      deck_[swaps_[t]] = deck_[t];
    }
    for (int t = 0; t < count; ++t) deck_[swaps_[t]] = swaps_[t];
  }

  const SamplerArgs args_;
  const int deck_size_;
  int32_t* deck_;
  uint32_t* swaps_;
  int32_t* classes_;
  int ordered_ = 0;
};

}  // namespace fastfsl::FASTFSL_TARGET
