// The fixed-size networks on ragged shapes: the threads change no bit, and the sanitizers see no
// fault.
#include <numeric>

#include "nn/backprop.hpp"
#include "nn/binarise.hpp"
#include "nn/hopfield.hpp"
#include "nn/local.hpp"
#include "nn/radial.hpp"
#include "support.hpp"

using namespace hybridcc;
using namespace hybridcc::nn;
using namespace hybridcc::test;

namespace {

constexpr Index kRows = 131, kHeight = 13, kWidth = 11, kValues = kHeight * kWidth * 2;
const Matrix<float> images = random_matrix(kRows, kValues);
using Results = std::vector<double>;

template <class T>
void append(Results& all, const Matrix<T>& m) {
  for (Index i = 0; i < m.rows * m.cols; ++i) all.push_back(m.data[i]);
}

template <class Run>
void check_threads_change_no_bit(Run run) {
  const Results alone = run(threads(1));
  for (const double value : alone) CHECK(std::isfinite(value));
  for (const int count : {2, 5}) CHECK(run(threads(count)) == alone);
}

void test_backprop(const simd::Kernels& kernels, bool convolves) {
  std::vector<std::int64_t> rows(kRows);
  std::vector<std::int32_t> labels;
  std::iota(rows.begin(), rows.end(), 0);
  for (const auto row : rows) labels.push_back(images[row][0] > 0);
  const std::vector<float> weights(kRows, 1);
  const Matrix<float> starts[] = {random_matrix(19, 5, 0.3f), random_matrix(46, 17, 0.2f),
                                  random_matrix(1 + (convolves ? 4 * 3 * 17 : kValues), 170, 0.1f),
                                  random_matrix(171, 2, 0.1f)};
  check_threads_change_no_bit([&](const Context& context) {
    const Matrix<float> w[] = {copy_of(starts[0]), copy_of(starts[1]), copy_of(starts[2]),
                               copy_of(starts[3])};
    BackpropJob job{{View<const float>(images), rows, labels, weights},
                    {},
                    {w[2], w[3]},
                    simd::Activation::relu,
                    {{}, 0.002f, 0.1f, 70, 3, -1, 1, true, 7}};
    if (convolves) job.convolutions = {{kHeight, kWidth, 2}, 3, {w[0], w[1]}};
    Results all = backpropagate(kernels, context, job);
    CHECK(all.size() == 3 && all.back() < all.front());
    for (const auto& m : w) append(all, m);
    return all;
  });
}

Results radial(const simd::Kernels& kernels, const Context& context) {
  const Matrix<float> centres(38, kValues), values(kRows, 38);
  const Matrix<double> sums(38, 38);
  const View<const float> groups[] = {{images[0], 130, kValues, kValues},
                                      {images[130], 1, kValues, kValues}};
  const View<float> own[] = {{centres[0], 37, kValues, kValues},
                             {centres[37], 1, kValues, kValues}};
  find_centres(kernels, context, groups, true, own);
  Gaussians(centres, 10).respond(kernels, context, images, values);
  CHECK(near(values[130][37], 1, 1e-4));
  add_gram(kernels, context, values, sums);
  Results all;
  append(all, sums);
  return all;
}

Results hopfield(const simd::Kernels& kernels, const Context& context) {
  const Matrix<std::uint64_t> bits(kRows, ceil_div(kValues, 64));
  binarise(context, images, 2 * kWidth, 40, bits);
  const Hopfield network({bits.data, 7, bits.cols, bits.stride}, kValues);
  const Matrix<std::int32_t> overlaps(kRows, 7), updates(kRows, 7);
  recall(kernels, context, std::vector{&network}, bits, 30, overlaps, updates);
  for (Index i = 0; i < 7; ++i) CHECK(overlaps[i][i] == kValues && updates[i][i] == 0);
  Results all;
  append(all, updates);
  return all;
}

// Linear layers are their own oracle: the sum of deltas · values is also that of gradient ·
// weights.
void test_local_layers(const simd::Kernels& kernels, bool shared) {
  const Tiling tiling{{7, 6, 5}, 3, 3, 2, 1};
  const auto weights = random_matrix((1 + tiling.depth()) * (shared ? 1 : tiling.count()), 32);
  const auto inputs = random_matrix(150, tiling.image.size());
  const auto deltas = random_matrix(150, 32 * tiling.count(), 0.01f);
  const Matrix<float> values(150, deltas.cols), slopes(150, deltas.cols), back(150, inputs.cols);
  const Matrix<std::int32_t> gradient(weights.rows, 32);
  const LocalLayer layer{tiling, weights, simd::Activation::identity};
  local_forward(kernels, threads(3), layer, inputs, values, slopes);
  local_backward(kernels, threads(3), layer, inputs, deltas, slopes, gradient, back);
  const auto inner = [](const auto& a, const auto& b) {
    return std::inner_product(a.data, a.data + a.rows * a.cols, b.data, 0.0);
  };
  double biases = 0;
  for (Index row = 0; row < weights.rows; row += 1 + tiling.depth()) {
    biases = std::inner_product(weights[row], weights[row] + 32, gradient[row], biases);
  }
  const double total = inner(deltas, values);
  CHECK(std::abs(total) > 0.01 &&
        near(inner(weights, gradient) / simd::kGradientScale, total, 1e-3));
  CHECK(near(inner(back, inputs) + biases / simd::kGradientScale, total, 1e-3));
}

void test_a_failed_task_is_thrown() {
  bool thrown = false;
  try {
    run_tasks(threads(3), 100, 1e9, [](Index i, const Context&) { require(i != 7, "seven"); });
  } catch (const std::invalid_argument&) {
    thrown = true;
  }
  CHECK(thrown);
}

}  // namespace

int main() {
  test_a_failed_task_is_thrown();
  for (const simd::Kernels* kernels : levels()) {
    for (const bool convolves : {false, true}) test_backprop(*kernels, convolves);
    for (const bool shared : {false, true}) test_local_layers(*kernels, shared);
    check_threads_change_no_bit([&](const Context& c) { return radial(*kernels, c); });
    check_threads_change_no_bit([&](const Context& c) { return hopfield(*kernels, c); });
  }
}
