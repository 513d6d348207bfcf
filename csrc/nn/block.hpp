// Trains one block of candidate units, and its output weights, by mini-batch AdamW.
#pragma once

#include "base/team.hpp"
#include "nn/averaging.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// What the outputs should be, for every row of the features. Labels select softmax cross-entropy;
// without them the loss is half the squared distance to `values`.
struct Goal {
  std::span<const std::int32_t> labels;
  View<const float> values;
  float smoothing = 0;
};

// The rates rise over the first `warmup` steps, and fall in a line to zero at the last.
struct AdamSettings {
  float unit_rate = 0, output_rate = 0;
  float decay = 0, ridge = 0;
  float beta1 = 0.9f, beta2 = 0.99f, epsilon = 1e-8f;
  Index warmup = 1;

  // The share of the peak rates at a step, counted from 0.
  double pace(Index step, Index steps) const {
    return std::min(double(step + 1) / double(warmup), 1 - double(step) / double(steps));
  }
};

// outputs = carry · frozen_outputs + bias + gelu(features · units) · output
//
// Each replica passes its own units, cut at multiples of kPanel, and their rows of `output`. When
// `units` has no rows there is no hidden layer: `output` reads the features after the constant.
struct Block {
  View<float> units;   // features × units
  View<float> output;  // units × outputs
  View<float> bias;    // 1 × outputs
  View<const float> frozen_outputs;
  float carry = 1;
};

// Takes one step for each row of `batches`, in place. Returns the number of steps taken, which is
// the same on every rank and is smaller when any of them was asked to stop. Shards each train
// the whole block.
Index train_block(const simd::Kernels&, const Context&, const Features&, const Goal&,
                  View<const std::int64_t> batches, const AdamSettings&, const Block&,
                  const Averaging& = {});

}  // namespace hybridcc::nn
