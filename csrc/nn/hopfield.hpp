// Hopfield networks on patterns of ±1 that are packed as bits.
#pragma once

#include "base/team.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// Bit i of a row is neuron i, from the low end of each word. Spare bits are zero.
using Bits = View<const std::uint64_t>;

// Hebbian weights with a zero diagonal, which are never formed. All neurons are updated at once,
// and one whose field is zero keeps its state.
class Hopfield {
 public:
  Hopfield(Bits patterns, Index neurons);

  Index patterns() const { return patterns_.rows; }
  Index neurons() const { return std::ssize(members_); }

  // For each pattern: its overlap with the probe, and the updates after which the state stood still
  // on it, or −1.
  void recall(const simd::Kernels&, const std::uint64_t* probe, Index most_updates,
              std::int32_t* overlaps, std::int32_t* updates) const;

 private:
  Matrix<std::uint64_t> patterns_;
  // Neurons that agree in every pattern form a group, since they get the same field.
  std::vector<std::int32_t> members_, starts_;
  std::vector<std::int8_t> signs_;  // groups × patterns
};

// The outputs have a row for each probe, and a column for each pattern of each network in turn.
void recall(const simd::Kernels&, const Context&, std::span<const Hopfield* const> networks,
            Bits probes, Index most_updates, View<std::int32_t> overlaps,
            View<std::int32_t> updates);

}  // namespace hybridcc::nn
