// The CUDA kernels on ragged shapes beside the CPU's, where the sanitizers see every access.
#include <numeric>

#include "cuda/gpu.hpp"
#include "support.hpp"

using namespace hybridcc;
using namespace hybridcc::test;

int main() {
  constexpr Index kRows = 261, kInputs = 13, kUnits = 67, kOutputs = 3;
  const Matrix<float> inputs = random_matrix(kRows, kInputs),
                      targets = random_matrix(kRows, kOutputs),
                      direct = random_matrix(1 + kInputs, kOutputs),
                      gain = random_matrix(1, kOutputs);
  const Matrix<float> units = random_matrix(1 + kInputs, kUnits),
                      output = random_matrix(kUnits, kOutputs, 0.1f);
  std::vector<std::int64_t> rows(kRows);
  std::iota(rows.rbegin(), rows.rend(), 0);
  const View<const std::int64_t> batches{rows.data(), 1, kRows, kRows};
  const nn::BlockSettings descent{1e7f, 1e7f, {0, 0, 0.9f, 0.99f, 1e7f, 1}};
  const nn::Goal goal{{}, targets};

  cuda::Store store(threads(1), cuda::gpus().front(), inputs, goal, kOutputs);
  const std::span<const float> factors(gain.data, kOutputs);
  const cuda::Layer layer{direct, simd::Activation::identity, factors, factors};
  store.install({&layer, 1});
  const Matrix<float> frozen(kRows, kOutputs);
  store.forward({&layer, 1}, std::vector(rows.rbegin(), rows.rend()), frozen);

  const Matrix<float> wanted = copy_of(units), bias(1, kOutputs);
  nn::train_block(*simd::supported().back(), threads(1),
                  nn::Features(*simd::supported().back(), {View<const float>(inputs)}), goal,
                  batches, descent, {wanted, copy_of(output), bias, frozen, 0.5f});
  for (const int side : {64, 128}) {
    const Matrix<float> got = copy_of(units), own_bias(1, kOutputs);
    store.train_block(threads(1), batches, 0, {}, descent,
                      {got, copy_of(output), own_bias, {}, 0.5f}, side);
    for (Index i = 0; i < got.rows * got.cols; ++i) CHECK(near(got.data[i], wanted.data[i], 2e-4));
    for (Index j = 0; j < kOutputs; ++j) CHECK(near(own_bias[0][j], bias[0][j], 2e-3));
  }
}
