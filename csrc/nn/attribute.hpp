// Shares out a cascade's outputs among its inputs.
#pragma once

#include "nn/forward.hpp"

namespace hybridcc::nn {

// DeepLIFT's rescale rule: each unit counts as the straight line from its response to all-zero
// inputs to its response to the row. For each output in turn, a row of `out` receives a value for
// each input, and those add up to the output less its value at zero. The last layer is linear.
void attribute(const simd::Kernels&, const Context&, View<const float> inputs,
               std::span<const Layer* const> layers, View<float> out);

}  // namespace hybridcc::nn
