// Boosting gives the same bits on any threads, and prediction retraces it.
#include <numeric>

#include "support.hpp"
#include "trees/boost.hpp"

using namespace hybridcc;
using namespace hybridcc::test;

namespace {

constexpr Index kColumns = 19, kTrees = 3, kDepth = 4;

// The outputs after some trees, and then their leaves.
std::vector<float> boosted(const simd::Kernels& kernels, int count, View<const float> table,
                           Index outputs) {
  const Index rows = table.rows;
  Matrix<float> sorted(kColumns, rows), cuts(kColumns, simd::kMostCuts);
  for (Index j = 0; j < kColumns; ++j) {
    for (Index i = 0; i < rows; ++i) sorted[j][i] = table[i][j];
    std::sort(sorted[j], sorted[j] + rows);
  }
  trees::choose_cuts(sorted, 3, cuts);
  std::vector<std::int64_t> inputs(kColumns), numbers(rows);
  std::iota(inputs.begin(), inputs.end(), 0), std::iota(numbers.begin(), numbers.end(), 0);
  Matrix<std::uint8_t> bins(rows, kColumns);
  trees::bin_rows(kernels, threads(count), {inputs, cuts}, table, bins);

  std::vector<std::int32_t> labels(rows);
  for (Index i = 0; i < rows; ++i)
    labels[i] = (table[i][17] > 0.3f) + (outputs > 1 && table[i][1] > 0);
  const std::vector<float> weights(rows, 1.0f / float(rows)), odds(kColumns, 1);
  const std::vector<std::uint8_t> tops(kColumns, 255);
  std::vector<double> gains(kColumns);
  Matrix<float> values(rows, outputs), again(rows, outputs), leaves(kTrees, outputs << kDepth);
  Matrix<simd::Split> splits(kTrees, kDepth);
  const trees::Fold fold{numbers, weights, values, 0, 1, odds, gains, splits, leaves};
  const trees::Boosting settings{0.5f, 1e-3f, 1e-3f, 0.7f, 18, 3, 0.2f, 1, 1};
  CHECK(trees::boost(kernels, threads(count), bins, tops, {labels, {}}, settings, {&fold, 1})[0] ==
        kTrees);
  CHECK(rows < 100 || gains[17] > 10 * gains[5]);

  trees::add_binned(kernels, threads(count), {splits, leaves}, bins, numbers, again);
  CHECK(std::equal(values.data, values[rows], again.data));
  std::vector<float> all(values.data, values[rows]);
  all.insert(all.end(), leaves.data, leaves[kTrees]);
  return all;
}

}  // namespace

int main() {
  for (const Index rows : {1, 65, 9001}) {
    const Matrix<float> table = random_matrix(rows, kColumns);
    for (const simd::Kernels* kernels : levels()) {
      for (const Index outputs : {1, 3})
        CHECK(boosted(*kernels, 1, table, outputs) == boosted(*kernels, 3, table, outputs));
    }
  }
}
