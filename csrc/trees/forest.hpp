// Binned rows, and the trees that read them.
#pragma once

#include "base/team.hpp"
#include "nn/scaler.hpp"

namespace hybridcc::trees {

using simd::kTile;
using simd::Split;

// Column j is input inputs[j]. Its row of `cuts` ascends, and has simd::kMostCuts values.
struct Bins {
  std::span<const std::int64_t> inputs;
  View<const float> cuts;

  void check(Index n_inputs) const;
  // Writes the bins of up to kTile rows of inputs.
  void fill_tile(const simd::Kernels&, View<const float> rows, std::uint8_t* tile) const;
};

// From each row of ascending values, a row of cuts that part them evenly, padded with infinity.
// Where there are few, each is repeated, so that coarser bins still tell the values apart.
void choose_cuts(View<const float> sorted, int coarseness, View<float> cuts);

// `out` has a row of bins for each row of inputs.
void bin_rows(const simd::Kernels&, const Context&, const Bins&, View<const float> rows,
              View<std::uint8_t> out);

// Writes a tile of up to kTile of the `rows` of `bins`.
void gather_tile(View<const std::uint8_t> bins, std::span<const std::int64_t> rows,
                 std::uint8_t* tile);

// A row of `splits` and one of `leaves` for each tree. Leaves are listed output by output.
struct Trees {
  View<const Split> splits;
  View<const float> leaves;

  Index outputs() const { return leaves.cols >> splits.cols; }
  void check(Index columns) const;
  // `sums` has kTile values for each output.
  void add_tile(const simd::Kernels&, const std::uint8_t* tile, Index rows, float* sums) const;
};

// Adds the trees' values on some `rows` of `bins` to the last columns of `out`, tree by tree.
void add_binned(const simd::Kernels&, const Context&, const Trees&, View<const std::uint8_t> bins,
                std::span<const std::int64_t> rows, View<float> out);

// The same for a table of floats or doubles, which is scaled and binned on the way.
template <class T>
void add_scaled(const simd::Kernels&, const Context&, const Trees&, const Bins&,
                View<const T> table, const nn::Scaler&, View<float> out);

}  // namespace hybridcc::trees
