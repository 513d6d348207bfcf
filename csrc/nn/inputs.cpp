#include "nn/inputs.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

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

std::uint64_t scramble(std::uint64_t x, std::uint64_t key = 0x9e3779b97f4a7c15u) {
  const auto wide = static_cast<unsigned __int128>(x ^ std::rotl(key, 29)) * key;
  return std::uint64_t(wide) ^ std::uint64_t(wide >> 64);
}

template <class T>
void scale_row(const T* from, const Scaling& scaling, float* to) {
  const double *centre = scaling.centre.data(), *gain = scaling.gain.data();
  const float* limits = scaling.limit.data();
  const Index cols = std::ssize(scaling.centre);
#pragma omp simd
  for (Index j = 0; j < cols; ++j) {
    const float value = float((from[j] - centre[j]) * gain[j]);
    const float limit = limits[j];
    const float capped = value < limit ? value : limit;
    to[j] = capped > -limit ? capped : -limit;
  }
}

}  // namespace

template <class T>
void hash_rows(const Context& context, View<const T> table, std::span<std::uint64_t> hashes) {
  require(std::ssize(hashes) == table.rows, "one hash a row is needed");
  std::vector<std::uint64_t> keys(table.cols);
  for (Index j = 0; j < table.cols; ++j) keys[j] = scramble(scramble(j)) | 1;
  each_row(context, table, [&](Index, Index row) {
    std::uint64_t sum = 0;
    const T* values = table[row];
    const Index cols = table.cols;
    // Values are hashed as floats, two at a time, and a double then adds what its float has lost.
    const auto narrow = [&](Index j) { return float(values[j]) + 0.0f; };  // Makes −0 into +0.
    Index j = 0;
    for (; j + 4 <= cols; j += 4) {
      std::array<float, 4> four;
      for (int k = 0; k < 4; ++k) four[k] = narrow(j + k);
      const auto pairs = std::bit_cast<std::array<std::uint64_t, 2>>(four);
      sum += scramble(pairs[0], keys[j]) + scramble(pairs[1], keys[j + 2]);
    }
    for (; j < cols; ++j) sum += scramble(std::bit_cast<std::uint32_t>(narrow(j)), keys[j]);
    if constexpr (std::is_same_v<T, double>) {
      for (j = 0; j < cols; ++j) {
        if (float(values[j]) == values[j]) continue;
        sum += scramble(std::bit_cast<std::uint64_t>(values[j]), ~keys[j]);
      }
    }
    int odd = 0;
    for (j = 0; j < cols; ++j) odd |= !(std::abs(values[j]) <= std::numeric_limits<T>::max());
    hashes[row] = odd ? 0 : scramble(sum);
  });
}

template <class T>
void add_moments(const Context& context, View<const T> table, std::span<const double> weights,
                 std::span<const double> origin, View<double> moments) {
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
    const T* values = table[row];
    double *sum = parts[slice], *square = sum + cols, *low = square + cols, *high = low + cols;
#pragma omp simd
    for (Index j = 0; j < cols; ++j) {
      const double d = values[j] - origin[j], least = low[j], greatest = high[j];
      sum[j] += weight * d;
      square[j] += weight * d * d;
      low[j] = d < least ? d : least;
      high[j] = d > greatest ? d : greatest;
    }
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

template <class T>
void standardise(const simd::Kernels& kernels, const Context& context, View<const T> table,
                 const Scaling& scaling, View<float> out) {
  const Index cols = table.cols;
  require(std::ssize(scaling.centre) == cols && std::ssize(scaling.gain) == cols &&
              std::ssize(scaling.limit) == cols && scaling.axes.rows == cols &&
              scaling.correction.cols == cols && scaling.axes.cols == scaling.correction.rows &&
              out.rows == table.rows && out.cols == cols,
          "the scaling or the output does not fit the table");
  const Panels axes(scaling.axes), correction(scaling.correction);
  Team team(context, kFlopsAValue * table.rows * cols);
  const Matrix<float> scaled = padded(team.size() * kStrip, cols);
  const Matrix<float> along = padded(scaled.rows, axes.cols);
  team.run([&](int thread) {
    const Range rows = split(table.rows, thread, team.size(), kStrip);
    const Index mine = thread * kStrip;
    for (Index first = rows.begin; first < rows.end; first += kStrip) {
      const Index count = std::min(kStrip, rows.end - first);
      for (Index i = 0; i < count; ++i) scale_row(table[first + i], scaling, scaled[mine + i]);
      if (axes.cols > 0) {
        std::fill_n(along[mine], count * along.stride, 0.0f);
        kernels.add({as_left(scaled, mine), axes.grid(), count, cols, axes.count},
                    as_grid(along, mine));
        kernels.add({as_left(along, mine), correction.grid(), count, axes.cols, correction.count},
                    as_grid(scaled, mine));
      }
      for (Index i = 0; i < count; ++i) std::copy_n(scaled[mine + i], cols, out[first + i]);
    }
  });
}

#define INSTANTIATE(T)                                                                           \
  template void hash_rows(const Context&, View<const T>, std::span<std::uint64_t>);              \
  template void add_moments(const Context&, View<const T>, std::span<const double>,              \
                            std::span<const double>, View<double>);                              \
  template void standardise(const simd::Kernels&, const Context&, View<const T>, const Scaling&, \
                            View<float>);
INSTANTIATE(float)
INSTANTIATE(double)

}  // namespace hybridcc::nn
