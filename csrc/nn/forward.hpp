// Runs rows through frozen layers.
#pragma once

#include "base/team.hpp"
#include "nn/features.hpp"

namespace hybridcc::nn {

// values = f(features · weights) · gain + offset, packed for the kernels.
struct Layer {
  Layer(View<const float> weights, simd::Activation, View<const float> gain,
        View<const float> offset);

  Panels weights, gain, offset;
  simd::Activation activation;
};

// Each layer reads the features and the values of all layers before it. `outs` receive the values
// of the last layers, one each; their row i belongs to row rows[i] of the features.
void forward(const simd::Kernels&, const Context&, const Features&, RowNumbers rows,
             std::span<const Layer* const> layers, std::span<const View<float>> outs);

// One layer's values on rows `first` on, as compact rows.
void freeze(const simd::Kernels&, const Context&, const Features&, Index first, const Layer&,
            View<std::uint8_t> out);

}  // namespace hybridcc::nn
