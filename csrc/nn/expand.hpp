// Derives a network's inputs from the cells of a table, in which NaN is a gap.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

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

struct Input {
  std::int64_t kind, source, partner, start;
  double slope, low, high, fill;
};

// For a table of so many `columns`.
std::vector<Input> checked_inputs(const Expansion&, Index columns);

// Works out some inputs. Neighbours that need no branches form a run: a table's columns in order,
// or one column's bins or indicators. Any other input is a run of its own.
class Runs {
 public:
  explicit Runs(std::span<const Input>);

  Index size() const { return std::ssize(inputs_); }
  template <class T>
  void write(const T* cells, const double* values, double* out) const;

 private:
  struct Run {
    Index first, count, advance;  // Each input's source is `advance` after the last one's.
  };
  bool extend(Run&, const Input& next) const;

  std::vector<Input> inputs_;
  std::vector<double> low_, high_, fill_;
  std::vector<Run> runs_;
};

// `folds` has each row's fold, or is empty if all are in fold 0.
void check_folds(std::span<const std::uint8_t> folds, Index rows, Index count);

template <class T>
void expand(const Context&, View<const T> table, const Expansion&,
            std::span<const std::uint8_t> folds, View<double> out);

}  // namespace hybridcc::nn
