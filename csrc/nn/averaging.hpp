// Lets shards take several steps on their own rows between two exchanges.
#pragma once

#include <vector>

#include "base/team.hpp"

namespace hybridcc::nn {

// A mean is taken whenever the weights have gone as far as `period` steps at the peak rate would
// take them, and after the last step. This rank counts for `share` in it.
struct Averaging {
  Index period = 0;
  float share = 1;
};

// The mean's change is applied with Nesterov momentum, which makes up for the shards' noisier
// steps.
class Averager {
 public:
  using Runs = std::vector<std::span<float>>;

  // Every shard must list the same weights in the same order.
  Averager(const Context& context, const Averaging& settings, Runs weights);

  // Call after each step, with the share of the peak rate that it had. Returns whether it averaged,
  // and so left the same weights on all shards.
  bool after_step(double pace, bool last, bool wants_to_stop);

  bool stopped() const { return words_.back() > 0; }

 private:
  const Context& context_;
  const Averaging settings_;
  const Runs weights_;
  std::vector<float> common_, velocity_;
  std::vector<std::int32_t> words_;  // The last one counts the shards that want to stop.
  double drift_ = 0;
};

}  // namespace hybridcc::nn
