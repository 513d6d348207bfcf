// What a radial basis function network needs: its centres, its units, and their normal equations.
#pragma once

#include "base/team.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// k-means on each group of rows, from centres that are picked without chance. With `symmetry`, the
// Euclidean result is refined under Su and Chou's point-symmetry distance.
void find_centres(const simd::Kernels&, const Context&, std::span<const View<const float>> groups,
                  bool symmetry, std::span<const View<float>> centres);

// exp(−‖x − centre‖² / (2 width²)), for each centre.
class Gaussians {
 public:
  Gaussians(View<const float> centres, float width);
  void respond(const simd::Kernels&, const Context&, View<const float> inputs,
               View<float> out) const;

 private:
  Panels weights_;  // They turn [1, ‖x‖², x] into the exponents.
};

// Adds valuesᵀ · values to `sums`, on and below the diagonal. A rank adds only its own rows of
// them.
void add_gram(const simd::Kernels&, const Context&, View<const float> values, View<double> sums);

}  // namespace hybridcc::nn
