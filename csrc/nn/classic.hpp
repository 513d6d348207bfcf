// The two phases of Fahlman and Lebiere's cascade-correlation. Both sweep all of `rows` each
// epoch, and give every rank the same result.
#pragma once

#include "base/team.hpp"
#include "nn/features.hpp"
#include "nn/quickprop.hpp"

namespace hybridcc::nn {

// `weights` and the rows of `values` follow the order of `rows`.
struct Patterns {
  RowNumbers rows;
  std::span<const float> weights;
  View<const float> values;
};

// A sigmoid output is right when it is this near its target of ±0.5.
inline constexpr float kTolerance = 0.4f;
// Added to a sigmoid output's slope, so that a saturated wrong output still learns.
inline constexpr float kSlopeOffset = 0.1f;

struct OutputResult {
  Index epochs = 0;
  bool solved = false;  // Every sigmoid output is right on every pattern.
};

// Trains `output` (features × outputs) towards the patterns' values.
OutputResult train_outputs(const simd::Kernels&, const Context&, const Features&, const Patterns&,
                           simd::Activation, const QuickpropSettings&, View<float> output);

// Trains each column of `pool` (features × candidates) to maximise the sum of the magnitudes of
// its covariances with the patterns' values. Those are the residuals, with weighted mean zero.
// Weights stay as they are where `connected` is 0. Leaves the final covariances (outputs ×
// candidates) in `covariances`, and returns the number of epochs.
Index train_pool(const simd::Kernels&, const Context&, const Features&, const Patterns&,
                 simd::Activation, const QuickpropSettings&, View<const float> connected,
                 View<float> pool, View<float> covariances);

}  // namespace hybridcc::nn
