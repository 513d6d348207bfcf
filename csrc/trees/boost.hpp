// Gradient boosting on binned rows. Every sum over rows is of integers, so the trees do not depend
// on how the rows are dealt to threads and ranks.
#pragma once

#include "nn/goal.hpp"
#include "trees/forest.hpp"

namespace hybridcc::trees {

struct Boosting {
  float rate;
  // As shares of all rows' weight: what pulls a leaf towards zero, and towards its parent.
  float ridge, smoothing;
  float row_share;  // Of the rows, that choose a tree's splits. All of them set its leaves.
  Index columns;    // That a tree may choose from.
  int coarseness;   // A tree sees 2^coarseness bins as one, from a random start.
  float jitter;     // A column's gain counts up to this share less, at random.
  float magnitude;  // Roughly the mean size of a gradient or a Hessian, if that is above 1.
  float spread;     // See simd::Derivatives.
};

// This rank's part of one fold's rows, and room for the trees that they grow.
struct Fold {
  std::span<const std::int64_t> rows;
  std::span<const float> weights;  // They add up to 1 over all ranks.
  View<float> outputs;             // Of the earlier trees on these rows. The new ones are added.
  Index first;                     // How many rows precede these, on other ranks.
  std::uint64_t seed;
  std::span<const float> odds;  // That each column is among those of a tree.
  std::span<double> gains;      // What each column's splits gain is added.
  View<Split> splits;           // As in `Trees`.
  View<float> leaves;
};

// `tops` has each column's highest bin. Two classes have one output, the second's logit. Returns
// how many trees each fold has grown, which is the same on every rank, and is fewer if any of them
// was asked to stop.
std::vector<Index> boost(const simd::Kernels&, const Context&, View<const std::uint8_t> bins,
                         std::span<const std::uint8_t> tops, const nn::Goal&, const Boosting&,
                         std::span<const Fold>);

}  // namespace hybridcc::trees
