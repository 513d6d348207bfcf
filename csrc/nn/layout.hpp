// How the training loops hold their matrices for the kernels.
#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "base/matrix.hpp"
#include "simd/kernels.hpp"

namespace hybridcc::nn {

using simd::kPanel;
using simd::kStrip;
using RowNumbers = std::span<const std::int64_t>;

// Rows taken through a layer at once: they and a panel of weights stay in L2.
inline constexpr Index kGroup = 8 * kStrip;

// Rows are an odd number of cache lines apart, so that a column spreads over all cache sets.
inline Matrix<float> padded(Index rows, Index cols) {
  return {rows, cols, (ceil_div(cols, kPanel) | 1) * kPanel};
}

inline simd::Left as_left(View<const float> m, Index row = 0, Index col = 0) {
  return {m[row] + col, m.stride, 1};
}

// The transpose of the columns from `col` on.
inline simd::Left transposed(View<const float> m, Index col = 0) {
  return {m.data + col, 1, m.stride};
}

inline simd::Grid as_grid(View<float> m, Index row = 0, Index col = 0) {
  return {m[row] + col, m.stride, kPanel};
}

inline simd::Grid from(simd::Grid grid, Index row, Index panel) {
  return {grid.data + row * grid.row_step + panel * grid.panel_step, grid.row_step,
          grid.panel_step};
}

// A matrix stored as one contiguous slab for each kPanel columns, padded with zeros.
class Panels {
 public:
  Panels(Index height, Index width)
      : rows(height), cols(width), count(ceil_div(width, kPanel)), slabs_(count, height * kPanel) {}

  explicit Panels(View<const float> from) : Panels(from.rows, from.cols) {
    each_run([&](Index i, Index j, Index n) { std::copy_n(from[i] + j, n, &at(i, j)); }, rows);
  }

  void copy_to(View<float> to) const {
    each_run([&](Index i, Index j, Index n) { std::copy_n(&at(i, j), n, to[i] + j); }, to.rows);
  }

  // Fills one panel of the transpose of the rows of `from` that start at `first`.
  void transpose(const Panels& from, Index first, Index panel) const {
    const Index col = panel * kPanel, run = std::min(kPanel, cols - col);
    for (Index row = 0; row < rows; ++row) {
      const float* source = &from.at(first + col, row);
      float* target = &at(row, col);
      for (Index i = 0; i < run; ++i) target[i] = source[i * kPanel];
    }
  }

  View<float> slabs() const { return slabs_; }
  float& at(Index row, Index col) const {
    return slabs_[col / kPanel][row * kPanel + col % kPanel];
  }
  simd::Grid grid(Index row = 0, Index panel = 0) const {
    return {slabs_[panel] + row * kPanel, kPanel, slabs_.stride};
  }

  Index rows, cols, count;

 private:
  template <class Visit>
  void each_run(Visit visit, Index most) const {
    for (Index i = 0; i < std::min(rows, most); ++i) {
      for (Index j = 0; j < cols; j += kPanel) visit(i, j, std::min(kPanel, cols - j));
    }
  }
  Matrix<float> slabs_;
};

// Up to `most` row numbers from `first` on.
inline RowNumbers take(RowNumbers numbers, Index first, Index most) {
  const Index size = std::ssize(numbers);
  first = std::min(first, size);
  return numbers.subspan(first, std::min(most, size - first));
}

}  // namespace hybridcc::nn
