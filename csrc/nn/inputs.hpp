// Passes over the caller's raw table, of float or double. Arithmetic is in double, so that a
// large offset does not swallow a column's detail.
#pragma once

#include <cstdint>
#include <span>

#include "base/team.hpp"
#include "nn/scaler.hpp"

namespace hybridcc::nn {

// Lists the cache lines of some rows in `lines`, which needs an eighth as many places as they have
// values.
template <class T>
simd::Lookahead lookahead(View<const T> table, Range rows, const void** lines) {
  const void** end = lines;
  for (Index at = 0; at < rows.size() * table.stride; at += 64 / sizeof(T))
    *end++ = table[rows.begin] + at;
  return {lines, end};
}

// Rows of equal values get equal hashes, in either precision. All NaNs are equal.
template <class T>
void hash_rows(const simd::Kernels&, const Context&, View<const T> table,
               std::span<std::uint64_t> hashes);

// With d = value − origin, folds the rows of positive weight into the four rows of `moments`:
// Σ weight · d, Σ weight · d², the least d and the greatest d.
template <class T>
void add_moments(const simd::Kernels&, const Context&, View<const T> table,
                 std::span<const double> weights, std::span<const double> origin,
                 View<double> moments);

// z + (z · axes) · correction.
struct Whitening {
  View<const float> axes;        // columns × k, where k may be 0
  View<const float> correction;  // k × columns
};

// Scales and whitens. `folds` is as in `expand`. The output is floats, or quantised rows.
template <class T, class Out>
void standardise(const simd::Kernels&, const Context&, View<const T> table, const Scaler&,
                 std::span<const std::uint8_t> folds, const Whitening&, View<Out> out);

}  // namespace hybridcc::nn
