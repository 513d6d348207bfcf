// Trains one block of candidate units, and its output weights, by mini-batch AdamW.
#pragma once

#include "base/team.hpp"
#include "nn/averaging.hpp"
#include "nn/descent.hpp"
#include "nn/features.hpp"
#include "nn/goal.hpp"

namespace hybridcc::nn {

struct BlockSettings {
  float unit_rate = 0, output_rate = 0;
  Descent descent;
};

// outputs = shrinkage · frozen_outputs + bias + gelu(features · units) · output
//
// Each replica passes its own units, cut at multiples of kPanel, and their rows of `output`. When
// `units` has no rows there is no hidden layer: `output` reads the features after the constant.
struct Block {
  View<float> units;   // features × units
  View<float> output;  // units × outputs
  View<float> bias;    // 1 × outputs
  View<const float> frozen_outputs;
  float shrinkage = 1;
  // With thousands of outputs, a cache of them would dwarf the table. Each step then finds its
  // frozen outputs as features · frozen_weights, and `frozen_outputs` is not read.
  const Panels* frozen_weights = nullptr;
};

// How a step's rows are shared. Ranks with rows of their own (Context::sharded) each train the
// whole block. They add their gradients at every step or, given a `period`, average their weights.
struct Sharing {
  // Equal parts of this rank's batch. Their gradients are added as integers, so a step has the same
  // bits however they are dealt to ranks and threads.
  Index micro_batches = 1;
  double share = 1;  // This rank's, of the rows of a step.
  Index period = 0;
};

// For a table whose features are too many to keep. `batches` then serve again and again, for so
// many `steps` in all. Each time, refill(next step) first writes new rows over the features, the
// goal and the frozen outputs.
struct Window {
  Index steps = 0;
  std::function<void(Index)> refill;
};

// Takes one step for each row of `batches`, in place. Returns the number of steps taken, which is
// the same on every rank and is smaller when any of them was asked to stop.
Index train_block(const simd::Kernels&, const Context&, const Features&, const Goal&,
                  View<const std::int64_t> batches, const BlockSettings&, const Block&,
                  const Sharing& = {}, const Window& = {});

}  // namespace hybridcc::nn
