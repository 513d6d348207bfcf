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

// A matrix stored as one contiguous slab for each kPanel columns, padded with zeros.
class Panels {
 public:
  Panels(Index height, Index width)
      : rows(height), cols(width), count(ceil_div(width, kPanel)), slabs_(count, height * kPanel) {}

  explicit Panels(View<const float> from) : Panels(from.rows, from.cols) {
    each_run([&](Index i, Index j, Index n) { std::copy_n(from[i] + j, n, &at(i, j)); });
  }

  void copy_to(View<float> to) const {
    each_run([&](Index i, Index j, Index n) { std::copy_n(&at(i, j), n, to[i] + j); });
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
  void each_run(Visit visit) const {
    for (Index i = 0; i < rows; ++i) {
      for (Index j = 0; j < cols; j += kPanel) visit(i, j, std::min(kPanel, cols - j));
    }
  }
  Matrix<float> slabs_;
};

// What a new unit reads: a constant 1, then the inputs and the frozen units. These lie in
// separate arrays, so that the cache grows without being copied.
class Features {
 public:
  explicit Features(std::vector<View<const float>> parts) : parts_(std::move(parts)) {
    require(!parts_.empty(), "features need at least one array");
    for (const auto& part : parts_) {
      require(part.rows == rows(), "feature arrays differ in their number of rows");
      width_ += part.cols;
      lines_a_row_ += ceil_div(part.cols, kPanel) + 1;
    }
  }

  Index rows() const { return parts_.front().rows; }
  Index width() const { return width_; }
  Index lines_a_row() const { return lines_a_row_; }

  void check(RowNumbers numbers) const {
    for (const auto row : numbers) require(0 <= row && row < rows(), "row number out of range");
  }

  void gather(RowNumbers numbers, View<float> to, Index first = 0) const {
    for (const auto row : numbers) {
      float* out = to[first++];
      *out++ = 1.0f;
      for (const auto& part : parts_) out = std::copy_n(part[row], part.cols, out);
    }
  }

  // Lists the cache lines of these rows in `lines`, which has room for lines_a_row() of each.
  simd::Lookahead lookahead(RowNumbers numbers, const float** lines) const {
    const float** end = lines;
    for (const auto row : numbers) {
      for (const auto& part : parts_) {
        for (Index j = 0; j < part.cols; j += kPanel) *end++ = part[row] + j;
        if (part.cols > 0) *end++ = part[row] + part.cols - 1;
      }
    }
    return {lines, end};
  }

 private:
  std::vector<View<const float>> parts_;
  Index width_ = 1, lines_a_row_ = 0;
};

// Up to `most` row numbers from `first` on.
inline RowNumbers take(RowNumbers numbers, Index first, Index most) {
  const Index size = std::ssize(numbers);
  first = std::min(first, size);
  return numbers.subspan(first, std::min(most, size - first));
}

}  // namespace hybridcc::nn
