// Gaussian draws as z'F, for standard normal z and any factor with F'F = covariance.
// The normal numbers never leave the cache.
#pragma once

#include "kernels/cholesky.h"
#include "kernels/philox.h"

namespace fastfsl::FASTFSL_TARGET {

class Factor {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Factor(const FactorArgs& args, Arena& arena)
      : args_(args),
        width_(round_up(args.width, kWidePad)),
        inverse_diagonal_(arena.array<float>(args.width)),
        work_(arena.matrix<float>(args.width, width_)) {}

  FSL_DEVICE void run(Team& team, int64_t item) {
    const int d = args_.width;
    const Unpadded covariance{{args_.covariance, d, d}, item * d};
    const Matrix<float> work = work_, factor{args_.factor + item * d * width_, width_};
    team.grid(d, width_, [&](int j, int i) {
      store(work[j] + i, columns_at(i) >= float(j) ? covariance.read(covariance[j], i) : Pack{});
    });
    const float least = cholesky(team, work, d, width_, 0, inverse_diagonal_);
    team.each(d, [&](int j) { work[j][j] = 1 / inverse_diagonal_[j]; });
    team.grid(d, width_, [&](int j, int i) { store(factor[j] + i, load(work[j] + i)); });
    team.once([&] { args_.least_pivot[item] = least; });
  }

 private:
  const FactorArgs args_;
  const int width_;
  float* const inverse_diagonal_;
  const Matrix<float> work_;
};

class Gaussian {
 public:
  static constexpr int kPerItem = 1;

  FSL_ANYWHERE Gaussian(const GaussianArgs& args, Arena& arena)
      : args_(args),
        width_(round_up(args.width, kWidePad)),
        normals_(arena.matrix<float>(round_up(args.max_rank, 4), kDrawBlock)),
        draws_(arena.matrix<float>(kDrawBlock, width_)) {}

  FSL_DEVICE void run(Team& team, int64_t item) {
    const DrawJob job = args_.jobs[item];
    const int count = int(job.draws), rank = int(job.rank), d = args_.width;
    const Matrix<const float> factor{args_.factors + job.factor_row * width_, width_};
    const Matrix<float> draws = draws_;
    fill_normals(team, args_.stream, job.id, job.first_draw, count, rank, normals_);
    team.grid(count, width_, [&](int r, int i) { store(draws[r] + i, Pack{}); });
    for (int first = 0; first < rank; first += kPanel) {
      const int left = args_.triangular ? first : 0;
      team.combine<Sign::kPlus>(Transposed{normals_.from(first)}, count, factor.from(first, left),
                                lesser(+kPanel, rank - first), width_ - left, draws.from(0, left));
    }
    if (args_.out) {
      const Matrix<float> out{args_.out + job.out_row * d, d};
      const float* mean = args_.mean + job.id * d;
      team.cells(count, d, [&](int r, int i) { out[r][i] = mean[i] + draws[r][i]; });
    } else {
      const Matrix<Bf16> out{args_.out_bf16 + job.out_row * d, d};
      team.grid(count, d, [&](int r, int i) { store(out[r] + i, load(draws[r] + i)); });
    }
  }

 private:
  static constexpr int kPanel = 64;

  const GaussianArgs args_;
  const int width_;
  const Matrix<float> normals_, draws_;
};

}  // namespace fastfsl::FASTFSL_TARGET
