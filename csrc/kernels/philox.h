// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and normal numbers from it.
#pragma once

#include "team.h"

namespace fastfsl::FASTFSL_TARGET {

FSL_DEVICE Several<4, uint32_t> philox(uint32_t a, uint32_t b, uint32_t c, uint32_t d,
                                       uint64_t seed) {
  uint32_t low = uint32_t(seed), high = uint32_t(seed >> 32);
  FSL_UNROLL
  for (int round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t(a) * 0xD2511F53u, second = uint64_t(c) * 0xCD9E8D57u;
    a = uint32_t(second >> 32) ^ b ^ low;
    b = uint32_t(second);
    c = uint32_t(first >> 32) ^ d ^ high;
    d = uint32_t(first);
    low += 0x9E3779B9u;
    high += 0xBB67AE85u;
  }
  return {{a, b, c, d}};
}

// Strictly between 0 and 1, and exact in float32.
FSL_DEVICE float uniform(uint32_t word) { return (float(int32_t(word >> 9)) + 0.5f) / (1 << 23); }

// out[t][j] becomes normal number t of draw first_draw + j, by Box and Muller's method.
// Rounds `rank` up to 4, and `draws` to kPad.
FSL_STAGE void fill_normals(Team& team, Stream stream, uint32_t id, uint32_t first_draw, int draws,
                            int rank, Matrix<float> out) {
  const int groups = (rank + 3) / 4, width = round_up(draws, kPad);
  team.cells(groups, width, [=](int group, int j) {
    const auto words = philox(first_draw + j, group, id, stream.purpose, stream.seed);
    FSL_UNROLL
    for (int w = 0; w < 4; ++w) out[4 * group + w][j] = uniform(words[w]);
  });
  team.grid(2 * groups, width, [=](int pair, int j) {
    float *first = out[2 * pair] + j, *second = out[2 * pair + 1] + j;
    const Pack radius = root(-2.f * logarithm(load(first)));
    Pack sine, cosine;
    sine_cosine(load(second), sine, cosine);
    store(first, radius * cosine);
    store(second, radius * sine);
  });
}

class Philox {
 public:
  static constexpr int kPerItem = 4096;

  FSL_ANYWHERE Philox(const PhiloxArgs& args, Arena&) : args_(args) {}

  FSL_DEVICE void run(Team& team, int64_t item) {
    const int64_t first = item * kPerItem;
    team.each(int(lesser<int64_t>(kPerItem, args_.count - first)), [&](int i) {
      const int64_t* counter = args_.counters + 4 * (first + i);
      const auto words = philox(counter[0], counter[1], counter[2], counter[3], args_.seed);
      FSL_UNROLL
      for (int w = 0; w < 4; ++w) args_.words[4 * (first + i) + w] = words[w];
    });
  }

 private:
  const PhiloxArgs args_;
};

}  // namespace fastfsl::FASTFSL_TARGET
