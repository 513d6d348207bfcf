#include "trees/forest.hpp"

#include <cmath>

namespace hybridcc::trees {
namespace {

// What a product does in the time that one of these takes for a row.
constexpr double kFlopsABin = 100, kFlopsATree = 30;
constexpr Index kFewRows = 2;  // So many go faster one by one than as a tile.

// Calls visit(thread, rows) for each tile.
template <class Visit>
void each_tile(Team& team, Index rows, Visit visit) {
  team.run([&](int thread) {
    const Range mine = split(rows, thread, team.size(), kTile);
    for (Index first = mine.begin; first < mine.end && team.carry_on(); first += kTile)
      visit(thread, Range{first, std::min(first + kTile, mine.end)});
  });
}

// fill(thread, rows, tile) writes a tile of `columns`.
template <class Fill>
void add_tiles(const simd::Kernels& kernels, Team& team, const Trees& trees, Index columns,
               View<float> out, Fill fill) {
  require(out.cols >= trees.outputs(), "the output has the wrong shape");
  out = {out.data + out.cols - trees.outputs(), out.rows, trees.outputs(), out.stride};
  const Matrix<std::uint8_t> tiles(team.size(), columns * kTile);
  const Matrix<float> sums(team.size(), out.cols * kTile);
  each_tile(team, out.rows, [&](int thread, Range rows) {
    const auto each_value = [&](auto visit) {
      for (Index i = 0; i < rows.size(); ++i) {
        for (Index k = 0; k < out.cols; ++k)
          visit(out[rows.begin + i][k], sums[thread][k * kTile + i]);
      }
    };
    fill(thread, rows, tiles[thread]);
    each_value([](float given, float& sum) { sum = given; });
    trees.add_tile(kernels, tiles[thread], rows.size(), sums[thread]);
    each_value([](float& given, float sum) { given = sum; });
  });
}

}  // namespace

void Bins::check(Index n_inputs) const {
  require(cuts.rows == std::ssize(inputs) && cuts.cols == simd::kMostCuts,
          "the cuts have the wrong shape");
  for (const auto input : inputs) require(0 <= input && input < n_inputs, "a tree reads no input");
}

void Bins::fill_tile(const simd::Kernels& kernels, View<const float> rows,
                     std::uint8_t* tile) const {
  float values[kTile]{};
  for (Index j = 0; j < cuts.rows; ++j, tile += kTile) {
    for (Index i = 0; i < rows.rows; ++i) values[i] = rows[i][inputs[j]];
    if (rows.rows > kFewRows) {
      kernels.find_bins(values, cuts[j], tile);
      continue;
    }
    for (Index i = 0; i < rows.rows; ++i)
      tile[i] = std::uint8_t(std::lower_bound(cuts[j], cuts[j] + cuts.cols, values[i]) - cuts[j]);
  }
}

void choose_cuts(View<const float> sorted, int coarseness, View<float> cuts) {
  require(
      cuts.rows == sorted.rows && cuts.cols == simd::kMostCuts && 0 <= coarseness && coarseness < 8,
      "the cuts have the wrong shape");
  std::vector<Index> steps;  // Where the value changes.
  std::vector<float> chosen;
  for (Index j = 0; j < sorted.rows; ++j) {
    const float* values = sorted[j];
    steps.clear(), chosen.clear();
    for (Index i = 1; i < sorted.cols; ++i) {
      if (values[i - 1] < values[i]) steps.push_back(i);
    }
    // A common value takes one bin, however many rows it has, and the rest share the other bins.
    for (Index s = 0, last = 0; s < std::ssize(steps); ++s) {
      const Index room = cuts.cols - std::ssize(chosen), at = steps[s];
      if (room == 0) break;
      if (std::ssize(steps) - s > room && (at - last) * (room + 1) < sorted.cols - last) continue;
      const float middle = values[at - 1] / 2 + values[at] / 2;
      chosen.push_back(middle < values[at] ? std::max(middle, values[at - 1]) : values[at - 1]);
      last = at;
    }
    const Index count = std::ssize(chosen);
    const Index copies = std::min<Index>(1 << coarseness, cuts.cols / std::max<Index>(count, 1));
    for (Index i = 0; i < cuts.cols; ++i)
      cuts[j][i] = i < count * copies ? chosen[i / copies] : INFINITY;
  }
}

void bin_rows(const simd::Kernels& kernels, const Context& context, const Bins& bins,
              View<const float> rows, View<std::uint8_t> out) {
  bins.check(rows.cols);
  require(out.rows == rows.rows && out.cols == bins.cuts.rows, "the output has the wrong shape");
  Team team(context, kFlopsABin * out.rows * out.cols);
  const Matrix<std::uint8_t> tiles(team.size(), out.cols * kTile);
  each_tile(team, out.rows, [&](int thread, Range some) {
    bins.fill_tile(kernels, {rows[some.begin], some.size(), rows.cols, rows.stride}, tiles[thread]);
    for (Index i = 0; i < some.size(); ++i) {
      const std::uint8_t* from = tiles[thread] + i;
      std::uint8_t* to = out[some.begin + i];
      for (Index j = 0, columns = out.cols; j < columns; ++j) to[j] = from[j * kTile];
    }
  });
}

void gather_tile(View<const std::uint8_t> bins, std::span<const std::int64_t> rows,
                 std::uint8_t* tile) {
  for (const auto row : rows) {
    const std::uint8_t* from = bins[row];
    for (Index j = 0; j < bins.cols; ++j) tile[j * kTile] = from[j];
    ++tile;
  }
}

void Trees::check(Index columns) const {
  require(splits.rows == leaves.rows && splits.cols > 0 && splits.cols <= simd::kMostDepth &&
              outputs() > 0 && outputs() << splits.cols == leaves.cols,
          "the trees do not fit their leaves");
  for (const Split s : std::span(splits.data, splits.rows * splits.cols)) {
    require(0 <= s.column && s.column < columns && 0 <= s.bin && s.bin <= simd::kMostCuts,
            "a tree splits a column or a bin that does not exist");
  }
}

void Trees::add_tile(const simd::Kernels& kernels, const std::uint8_t* tile, Index rows,
                     float* sums) const {
  const Index depth = splits.cols, count = Index{1} << depth, width = outputs();
  std::uint8_t reached[kTile];
  for (Index tree = 0; tree < splits.rows; ++tree) {
    kernels.find_leaves(splits[tree], depth, tile, reached);
    for (Index k = 0; k < width; ++k) {
      const float* values = leaves[tree] + k * count;
      if (rows > kFewRows) kernels.add_leaves(values, count, reached, sums + k * kTile);
      for (Index i = 0; rows <= kFewRows && i < rows; ++i)
        sums[k * kTile + i] += values[reached[i]];
    }
  }
}

void add_binned(const simd::Kernels& kernels, const Context& context, const Trees& trees,
                View<const std::uint8_t> bins, std::span<const std::int64_t> rows,
                View<float> out) {
  trees.check(bins.cols);
  require(out.rows == std::ssize(rows), "the output has the wrong shape");
  for (const auto row : rows) require(0 <= row && row < bins.rows, "row number out of range");
  Team team(context, kFlopsATree * out.rows * trees.leaves.rows * trees.outputs());
  add_tiles(kernels, team, trees, bins.cols, out, [&](int, Range some, std::uint8_t* tile) {
    gather_tile(bins, rows.subspan(some.begin, some.size()), tile);
  });
}

template <class T>
void add_scaled(const simd::Kernels& kernels, const Context& context, const Trees& trees,
                const Bins& bins, View<const T> table, const nn::Scaler& scaler, View<float> out) {
  require(out.rows == table.rows && scaler.columns() == table.cols,
          "the table has the wrong shape");
  Team team(
      context,
      out.rows * (kFlopsATree * trees.leaves.rows * trees.outputs() + kFlopsABin * bins.cuts.rows),
      ceil_div(out.rows, kTile));
  const Index group = std::min(kTile, out.rows);
  const Matrix<float> scaled(team.size() * group, scaler.inputs());
  add_tiles(
      kernels, team, trees, bins.cuts.rows, out, [&](int thread, Range some, std::uint8_t* tile) {
        const View<float> mine{scaled[thread * group], some.size(), scaled.cols, scaled.stride};
        for (Index i = 0; i < some.size(); ++i)
          scaler.apply(kernels, table[some.begin + i], mine[i]);
        bins.fill_tile(kernels, mine, tile);
      });
}

template void add_scaled(const simd::Kernels&, const Context&, const Trees&, const Bins&,
                         View<const float>, const nn::Scaler&, View<float>);
template void add_scaled(const simd::Kernels&, const Context&, const Trees&, const Bins&,
                         View<const double>, const nn::Scaler&, View<float>);

}  // namespace hybridcc::trees
