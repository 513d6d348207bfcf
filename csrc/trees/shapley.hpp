// Shares out a forest's outputs among its inputs.
#pragma once

#include "trees/forest.hpp"

namespace hybridcc::trees {

// Adds exact Shapley values, for which an input that is left out counts as 0. For each output in
// turn, a row of `out` has a value for each input; the trees give the last outputs.
void add_shapley_values(const simd::Kernels&, const Context&, const Trees&, const Bins&,
                        View<const float> inputs, View<float> out);

}  // namespace hybridcc::trees
