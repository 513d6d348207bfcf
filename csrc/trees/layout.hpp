// The columns that one tree may read, and where they lie in its histograms. Only for boost.cpp.
#pragma once

#include <array>
#include <bit>

#include "base/random.hpp"
#include "trees/boost.hpp"

namespace hybridcc::trees::detail {

using simd::Cell;
using simd::kPanel;

// Both halves at once. The Hessians' sum is positive and bounded, so nothing carries over.
inline void add(Cell& to, Cell more) {
  static_assert(std::endian::native == std::endian::little);
  to = std::bit_cast<Cell>(std::bit_cast<std::uint64_t>(to) + std::bit_cast<std::uint64_t>(more));
}

inline Cell less(Cell a, Cell b) { return {a.hessian - b.hessian, a.gradient - b.gradient}; }

// A histogram is a run of panels, as in simd::Scan, each with the bins of its widest column.
class Layout {
 public:
  Layout(std::span<const std::uint8_t> tops, std::span<const float> odds, const Boosting& settings)
      : tops_(tops),
        odds_(odds),
        shift_(settings.coarseness),
        columns_(settings.columns),
        keys_(tops.size()) {}

  // Rosén's Pareto sampling, which needs no function that another host could round differently.
  void draw(Random& random) {
    offset_ = int(random.below(1 << shift_));
    for (int j = 0; j < std::ssize(keys_); ++j) {
      const float lot = (float(random.below(1 << 20)) + 0.5f) / (1 << 20);
      keys_[j] = {tops_[j] > 0 ? lot / ((1 - lot) * odds_[j]) : INFINITY, j};
    }
    std::ranges::nth_element(keys_, keys_.begin() + count() - 1);
    for (Index place = 0; place < count(); ++place) columns_[place] = keys_[place].second;
    std::ranges::sort(columns_, {}, [&](int column) { return std::pair(-tops_[column], column); });
    for (int bin = 0; bin < std::ssize(steps_); ++bin)
      steps_[bin] = std::uint16_t(kPanel * ((bin + offset_) >> shift_));
    starts_.assign(1, 0);
    for (Index place = 0; place < count(); place += kPanel)
      starts_.push_back(starts_.back() + steps_[tops_[columns_[place]]] + kPanel);
  }

  Index count() const { return std::ssize(columns_); }
  Index panels() const { return ceil_div(count(), kPanel); }
  int column(Index place) const { return columns_[place]; }
  Index start(Index panel) const { return starts_[panel]; }
  Index bins(Index panel) const { return (starts_[panel + 1] - starts_[panel]) / kPanel; }
  Index cells() const { return starts_.back(); }
  Index most_cells() const { return panels() * kPanel * ((simd::kMostCuts >> shift_) + 2); }
  Index cell(Index place, Index bin) const {
    return start(place / kPanel) + bin * kPanel + place % kPanel;
  }
  int fine_bins() const { return 1 << shift_; }  // In a coarse one.
  // The last fine bin of a coarse one.
  int last_of(Index bin) const { return int(((bin + 1) << shift_) - 1 - offset_); }

  // The histogram of the `cells` of some `rows`.
  void fill(View<const std::uint8_t> bins, const Cell* cells, std::span<const std::int32_t> rows,
            Cell* histogram) const {
    std::fill_n(histogram, this->cells(), Cell{});
    for (Index first = 0; first < count(); first += kPanel)
      fill_panel(bins, cells, rows, first, histogram + start(first / kPanel));
  }

 private:
  // Inlined, it would be short of registers.
  [[gnu::noinline]] void fill_panel(View<const std::uint8_t> bins, const Cell* cells,
                                    std::span<const std::int32_t> rows, Index first,
                                    Cell* panel) const {
    const int* const columns = &columns_[first];
    const Index width = std::min(kPanel, count() - first);
    const std::uint16_t* const steps = steps_.data();
    const auto add_rows = [&]<int kRows>(const std::int32_t* some) {
      const std::uint8_t* own[kRows];
      Cell sums[kRows];
      for (int i = 0; i < kRows; ++i) own[i] = bins[some[i]], sums[i] = cells[some[i]];
      for (Index j = 0; j < width; ++j) {
        const Index column = columns[j];
#pragma GCC unroll 4
        for (int i = 0; i < kRows; ++i) add(panel[j + steps[own[i][column]]], sums[i]);
      }
    };
    Index done = 0;
    for (; done + 3 <= std::ssize(rows); done += 3) add_rows.template operator()<3>(&rows[done]);
    for (; done < std::ssize(rows); ++done) add_rows.template operator()<1>(&rows[done]);
  }

  const std::span<const std::uint8_t> tops_;
  const std::span<const float> odds_;
  const int shift_;
  int offset_ = 0;
  std::vector<int> columns_;
  std::vector<std::pair<float, int>> keys_;
  std::vector<Index> starts_;
  std::array<std::uint16_t, simd::kMostCuts + 1>
      steps_{};  // From a column's first cell, by fine bin.
};

}  // namespace hybridcc::trees::detail
