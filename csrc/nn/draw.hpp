// The order in which training meets its rows.
#pragma once

#include "base/team.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// Fills each row of `batches` with the micro-batches `wanted` out of `parts`. Rows come in shuffled
// passes, in each of which they appear in proportion to their weights. A pass is dealt to the parts
// before it is shuffled, so that each can be drawn alone.
void draw(const Context&, RowNumbers rows, std::span<const double> weights, std::uint64_t seed,
          Index parts, Range wanted, View<std::int64_t> batches);

// Fills `order` with the places of the hashes from least to greatest, and equal ones in turn.
void sort_hashes(const Context&, std::span<const std::uint64_t> hashes,
                 std::span<std::int64_t> order);

}  // namespace hybridcc::nn
