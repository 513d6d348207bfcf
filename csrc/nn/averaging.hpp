// Keeps the weights of shards, which each train on their own rows, close to their common mean.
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

// Training goes on for a few steps while a mean is on its way, which hides the link's delay.
// The weights then move by the mean's difference from what they were.
class Averager {
 public:
  using Runs = std::vector<std::span<float>>;

  // Every shard must list its weights in the same order.
  Averager(const Context& context, const Averaging& settings, Runs weights);

  // Call after each step, with the share of the peak rate that it had. Returns whether the weights
  // changed. After the last step, and once `stopped`, they are the same on all shards.
  bool after_step(double pace, bool last, bool wants_to_stop);

  bool stopped() const { return stopped_; }

 private:
  void start(bool wants_to_stop);
  void finish(bool exactly);

  const Context& context_;
  const Averaging settings_;
  const Runs weights_;
  std::vector<float> sent_;
  std::vector<std::int32_t> words_;  // The last one counts the shards that want to stop.
  Context::PendingSum pending_;
  double drift_ = 0;
  Index waited_ = 0;
  bool stopped_ = false;
};

}  // namespace hybridcc::nn
