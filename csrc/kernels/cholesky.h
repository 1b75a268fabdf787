// A + ridge * I = U'U, with the right-hand sides riding along as extra columns.
#pragma once

#include "team.h"

namespace fastfsl::FASTFSL_TARGET {

constexpr int kCholeskyPanel = 6;

// Turns the first `size` rows of [A | B], `width` columns in all, into [U | U'^-1 B]. Reads A's
// upper triangle, and leaves U's diagonal as reciprocals in `inverse_diagonal`, with zeros in its
// place. Returns the least pivot as a share of its diagonal entry: near zero, A is singular.
FSL_STAGE float cholesky(Team& team, Matrix<float> a, int size, int width, float ridge,
                         float* inverse_diagonal) {
  float* diagonal = inverse_diagonal;
  team.each(size, [&](int j) { diagonal[j] = a[j][j] + ridge; });
  float least_pivot = 1;
  for (int first = 0; first < size; first += kCholeskyPanel) {
    const int end = lesser(first + kCholeskyPanel, size), left = first / kPad * kPad;
    team.combine<Sign::kMinus>(Transposed{a.from(0, first)}, end - first, a.from(0, left), first,
                               width - left, a.from(first, left));
    for (int j = first; j < end; ++j) {
      const float whole = greater(diagonal[j], 1e-30f);
      float pivot = a[j][j] + ridge;
      for (int k = first; k < j; ++k) pivot -= a[k][j] * a[k][j];
      least_pivot = lesser(least_pivot, pivot / whole);
      // An exact pivot is at least the ridge; below a millionth of its entry it is rounding noise.
      const float inverse = 1 / root(greater(pivot, greater(ridge, 1e-6f * whole)));
      team.sync();  // everyone has read the pivot before it is overwritten
      team.packs(width - left, [&](int offset) {
        const int i = left + offset;
        Pack value = load(a[j] + i);
        for (int k = first; k < j; ++k) value -= a[k][j] * load(a[k] + i);
        store(a[j] + i, columns_at(i) > float(j) ? value * inverse : Pack{});
        if (offset == 0) inverse_diagonal[j] = inverse;
      });
    }
  }
  return least_pivot;
}

// Overwrites `x`, `size` rows of `width` columns, with U^-1 x.
FSL_STAGE void back_substitute(Team& team, Matrix<float> u, const float* inverse_diagonal, int size,
                               Matrix<float> x, int width) {
  for (int end = size; end > 0; end -= kCholeskyPanel) {
    const int first = greater(end - kCholeskyPanel, 0);
    team.combine<Sign::kMinus>(u.from(first, end), end - first, x.from(end), size - end, width,
                               x.from(first));
    team.packs(width, [&](int i) {
      for (int j = end - 1; j >= first; --j) {
        Pack value = load(x[j] + i);
        for (int k = end - 1; k > j; --k) value -= u[j][k] * load(x[k] + i);
        store(x[j] + i, value * inverse_diagonal[j]);
      }
    });
  }
}

}  // namespace fastfsl::FASTFSL_TARGET
