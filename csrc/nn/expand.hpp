// Derives a network's inputs from the cells of a table, in which NaN is a gap.
#pragma once

#include <cstdint>
#include <span>

#include "base/team.hpp"

namespace hybridcc::nn {

// Each input has a row of `wiring` (kind, source, partner, start) and a row of `constants` (slope,
// low, high, fill). With v = cell[source] − slope · cell[partner], the input is `fill` if v is NaN,
// and otherwise depends on the kind:
//
//   ramp       v, kept between low and high
//   indicator  1 if low ≤ v ≤ high, and otherwise 0
//   lookup     values[fold][start + v] if 0 ≤ v ≤ high, and otherwise `fill`
struct Expansion {
  enum Kind : std::int64_t { ramp, indicator, lookup };
  View<const std::int64_t> wiring;
  View<const double> constants, values;
};

// `folds` has each row's fold, or is empty if all are in fold 0.
template <class T>
void expand(const Context&, View<const T> table, const Expansion&,
            std::span<const std::uint8_t> folds, View<double> out);

}  // namespace hybridcc::nn
