#include "nn/inputs.hpp"

#include <vector>

#include "base/random.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {
namespace {

constexpr double kFlopsAValue = 30;  // What a product does in the time that a value takes here.
constexpr Index kSlices = 16;

// Calls visit(slice, row) for every row. The slices do not depend on the number of threads.
template <class T, class Visit>
void each_row(const Context& context, View<const T> table, Visit visit) {
  Team team(context, kFlopsAValue * table.rows * table.cols);
  team.run([&](int thread) {
    const Range slices = split(kSlices, thread, team.size());
    for (Index slice = slices.begin; slice < slices.end; ++slice) {
      const Range rows = split(table.rows, slice, kSlices);
      for (Index row = rows.begin; row < rows.end; ++row) visit(slice, row);
    }
  });
}

}  // namespace

template <class T>
void hash_rows(const simd::Kernels& kernels, const Context& context, View<const T> table,
               std::span<std::uint64_t> hashes) {
  require(std::ssize(hashes) == table.rows, "one hash a row is needed");
  std::vector<std::uint64_t> keys(table.cols);
  Random random;
  for (auto& key : keys) key = random.next() | 1;
  each_row(context, table, [&](Index, Index row) {
    hashes[row] = of_type<T>(kernels).hash(table[row], keys.data(), table.cols);
  });
}

template <class T>
void add_moments(const simd::Kernels& kernels, const Context& context, View<const T> table,
                 std::span<const double> weights, std::span<const double> origin,
                 View<double> moments) {
  const Index cols = table.cols;
  require(std::ssize(weights) == table.rows && std::ssize(origin) == cols && moments.rows == 4 &&
              moments.cols == cols,
          "weights, origin or moments do not fit the table");
  const Matrix<double> parts(kSlices, round_up(4 * cols, 8));
  for (Index slice = 0; slice < kSlices; ++slice) {
    std::copy_n(moments[2], cols, parts[slice] + 2 * cols);
    std::copy_n(moments[3], cols, parts[slice] + 3 * cols);
  }
  each_row(context, table, [&](Index slice, Index row) {
    const double weight = weights[row];
    if (weight <= 0) return;
    double* own = parts[slice];
    of_type<T>(kernels).add_moments(
        table[row], weight, {origin.data(), own, own + cols, own + 2 * cols, own + 3 * cols, cols});
  });
  for (Index slice = 0; slice < kSlices; ++slice) {
    for (Index j = 0; j < cols; ++j) {
      moments[0][j] += parts[slice][j];
      moments[1][j] += parts[slice][cols + j];
      moments[2][j] = std::min(moments[2][j], parts[slice][2 * cols + j]);
      moments[3][j] = std::max(moments[3][j], parts[slice][3 * cols + j]);
    }
  }
}

template <class T, class Out>
void standardise(const simd::Kernels& kernels, const Context& context, View<const T> table,
                 const Scaler& scaler, std::span<const std::uint8_t> folds,
                 const Whitening& whitening, View<Out> out) {
  constexpr bool kQuantised = !std::is_same_v<Out, float>;
  const Index cols = scaler.inputs();
  require(table.cols == scaler.columns() && whitening.axes.rows == cols &&
              whitening.correction.cols == cols &&
              whitening.axes.cols == whitening.correction.rows && out.rows == table.rows &&
              out.cols == cols + kQuantised,
          "the scaling or the output does not fit the table");
  check_folds(folds, table.rows, scaler.folds());
  const Panels axes(whitening.axes), correction(whitening.correction);
  Team team(context, kFlopsAValue * table.rows * cols);
  const Matrix<float> scaled = padded(team.size() * kStrip, cols);
  const Matrix<float> along = padded(scaled.rows, axes.cols);
  const Matrix<const void*> lines(team.size(), round_up(table.cols + 1, 8));
  team.run([&](int thread) {
    const Range rows = split(table.rows, thread, team.size(), kStrip);
    const Index mine = thread * kStrip;
    for (Index first = rows.begin; first < rows.end; first += kStrip) {
      const Index count = std::min(kStrip, rows.end - first);
      for (Index i = 0; i < count; ++i)
        scaler.apply(kernels, table[first + i], scaled[mine + i],
                     folds.empty() ? 0 : folds[first + i]);
      if (axes.cols > 0) {
        simd::Lookahead ahead = lookahead(
            table, {first + count, std::min(first + count + kStrip, rows.end)}, lines[thread]);
        kernels.assign({as_left(scaled, mine), axes.grid(), count, cols, axes.count, &ahead},
                       as_grid(along, mine));
        kernels.add(
            {as_left(along, mine), correction.grid(), count, axes.cols, correction.count, &ahead},
            as_grid(scaled, mine));
      }
      for (Index i = 0; i < count; ++i) {
        if constexpr (kQuantised) {
          kernels.quantise(scaled[mine + i], cols, out[first + i]);
        } else {
          std::copy_n(scaled[mine + i], cols, out[first + i]);
        }
      }
    }
  });
}

#define INSTANTIATE(T)                                                                          \
  template void hash_rows(const simd::Kernels&, const Context&, View<const T>,                  \
                          std::span<std::uint64_t>);                                            \
  template void add_moments(const simd::Kernels&, const Context&, View<const T>,                \
                            std::span<const double>, std::span<const double>, View<double>);    \
  template void standardise(const simd::Kernels&, const Context&, View<const T>, const Scaler&, \
                            std::span<const std::uint8_t>, const Whitening&, View<float>);      \
  template void standardise(const simd::Kernels&, const Context&, View<const T>, const Scaler&, \
                            std::span<const std::uint8_t>, const Whitening&, View<std::uint8_t>);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace hybridcc::nn
