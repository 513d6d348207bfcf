// Derived inputs, int8 estimates and contributions, at awkward sizes.
#include <cmath>
#include <numeric>

#include "nn/attribute.hpp"
#include "support.hpp"
#include "trees/shapley.hpp"

using namespace hybridcc;
using namespace hybridcc::nn;
using namespace hybridcc::test;

namespace {

constexpr Index kColumns = 5, kInputs = 300, kOutputs = 3;

Layer random_layer(Index width, Index units, simd::Activation activation) {
  const Matrix<float> weights = random_matrix(width, units), more = random_matrix(2, units);
  for (Index i = 0; i < width * units; ++i) weights.data[i] /= std::sqrt(float(width));
  return {weights, activation, {more[0], 1, units, units}, {more[1], 1, units, units}};
}

void check(const simd::Kernels& kernels, Index rows) {
  // The columns themselves, and then pieces of them.
  const Matrix<std::int64_t> wiring(kInputs, 4);
  const Matrix<double> constants(kInputs, 4), values(1, 0);
  for (Index j = 0; j < kInputs; ++j) {
    wiring[j][1] = j < kColumns ? j : j * kColumns / kInputs;
    constants[j][2] = j < kColumns ? 1e150 : 0.01 * double(j), constants[j][1] = -constants[j][2];
  }
  const std::vector<double> centre(kInputs, 0), gain(kInputs, 1);
  const std::vector<float> low(kInputs, -9), high(kInputs, 9);
  const Scaler scaler(centre, gain, low, high, kColumns, Expansion{wiring, constants, values});
  const Layer first = random_layer(1 + kInputs, 19, simd::Activation::gelu),
              second = random_layer(20 + kInputs, 33, simd::Activation::sigmoid),
              last = random_layer(53 + kInputs, kOutputs, simd::Activation::identity);
  const std::vector layers{&first, &second, &last};
  std::vector<RoundedLayer> rounded;
  for (const Layer* layer : {&first, &second}) rounded.emplace_back(kernels, *layer);

  const Matrix<float> table = random_matrix(rows, kColumns), inputs(rows, kInputs);
  std::fill_n(table.data, kColumns, NAN);  // The first row's inputs are 0, and so the reference.
  for (Index i = 0; i < rows; ++i) scaler.apply(kernels, table[i], inputs[i]);
  const Matrix<float> exact(rows, kOutputs), rough(rows, kOutputs), parts(rows, kOutputs * kInputs);
  std::vector<float> steps(rows);
  const Context context = threads(3);
  predict<float>(kernels, context, table, scaler, layers, exact);
  estimate<float>(kernels, context, table, scaler, rounded, last, rough, steps);
  for (Index i = 0; i < rows * kOutputs; ++i) CHECK(std::abs(exact.data[i] - rough.data[i]) < 0.4f);

  const Matrix<float> cuts(2, simd::kMostCuts), leaves = random_matrix(1, 2 * 8);
  for (Index i = 0; i < 2 * cuts.cols; ++i) cuts.data[i] = float(i % cuts.cols - 100) / 100;
  const std::int64_t read[] = {3, 299};
  const simd::Split splits[] = {{0, 90}, {1, 120}, {0, 130}};
  const trees::Trees forest{{splits, 1, 3, 3}, leaves};
  trees::add_scaled<float>(kernels, context, forest, {read, cuts}, table, scaler, exact);
  attribute(kernels, context, inputs, layers, parts);
  trees::add_shapley_values(kernels, context, forest, {read, cuts}, inputs, parts);
  for (Index i = 0; i < rows * kOutputs; ++i) {
    const float sum = std::reduce(parts.data + i * kInputs, parts.data + (i + 1) * kInputs);
    CHECK(std::abs(sum - (exact.data[i] - exact[0][i % kOutputs])) < 1e-3f);
  }
}

}  // namespace

int main() {
  for (const simd::Kernels* kernels : levels()) {
    for (const Index rows : {1, 7, 333}) check(*kernels, rows);
  }
}
