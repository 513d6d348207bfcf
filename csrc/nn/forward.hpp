// Runs rows through frozen layers.
#pragma once

#include "base/team.hpp"
#include "nn/features.hpp"
#include "nn/scaler.hpp"

namespace hybridcc::nn {

// values = f(features · weights) · gain + offset, packed for the kernels.
struct Layer {
  Layer(View<const float> weights, simd::Activation, View<const float> gain,
        View<const float> offset);

  Panels weights, gain, offset;
  simd::Activation activation;
};

// Each layer reads the features and the values of all layers before it. `out` receives the last
// one's values; its row i belongs to row rows[i] of the features.
void forward(const simd::Kernels&, const Context&, const Features&, RowNumbers rows,
             std::span<const Layer* const> layers, View<float> out);

// Like `forward`, on rows of floats or doubles that are scaled on the way.
template <class T>
void predict(const simd::Kernels&, const Context&, View<const T> table, const Scaler&,
             std::span<const Layer* const> layers, View<float> out);

// A layer with its weights rounded for int8 products.
struct RoundedLayer {
  RoundedLayer(const simd::Kernels&, const Layer&);

  const Layer* exact;
  Panels bias, words;
  Matrix<float> scales;
  Matrix<std::int32_t> sums;
};

// Like `predict`, but roughly: the `hidden` layers multiply in int8. Each row's error is in
// proportion to its entry of `steps`, the coarsest step to which its values were rounded.
template <class T>
void estimate(const simd::Kernels&, const Context&, View<const T> table, const Scaler&,
              std::span<const RoundedLayer> hidden, const Layer& output, View<float> out,
              std::span<float> steps);

// One layer's values on rows `first` on, as floats or quantised rows. Unlike `forward`, this
// multiplies in int8 if the features are quantised.
template <class Out>
void freeze(const simd::Kernels&, const Context&, const Features&, Index first, const Layer&,
            View<Out> out);

}  // namespace hybridcc::nn
