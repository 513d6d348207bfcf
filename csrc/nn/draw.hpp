// The order in which training meets its rows.
#pragma once

#include <numeric>

#include "base/random.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// Fills `out` with shuffled passes, in each of which rows appear in proportion to their weights.
inline void draw(RowNumbers rows, std::span<const double> weights, std::uint64_t seed,
                 std::span<std::int64_t> out) {
  require(!rows.empty() && rows.size() == weights.size(), "each row needs a weight");
  const Index count = std::ssize(rows);
  const double density = double(count) / std::accumulate(weights.begin(), weights.end(), 0.0);
  std::vector<Index> marks;  // How many draws a row and those before it get, in fixed point.
  constexpr int kBits = 20;
  double sum = 0;
  for (const double weight : weights)
    marks.push_back(Index(std::min((sum += weight) * density, double(count)) * (1 << kBits) + 0.5));
  marks.back() = count << kBits;
  std::vector<std::int64_t> pass(count + 1);
  Random random(seed);
  for (Index done = 0; done < std::ssize(out); done += count) {
    const Index phase = random.below(1 << kBits);
    for (Index i = 0, filled = 0; i < count; ++i) {
      const Index end = (marks[i] + phase) >> kBits;
      pass[filled] = rows[i];  // Most rows come once or not at all, which this spares a branch.
      while (++filled < end) pass[filled] = rows[i];
      filled = end;
    }
    for (Index i = 0; i < std::min(count, std::ssize(out) - done); ++i) {
      std::int64_t& chosen = pass[i + random.below(count - i)];
      out[done + i] = chosen, chosen = pass[i];
    }
  }
}

}  // namespace hybridcc::nn
