// Products of bytes on ragged shapes: close to those of floats, and alike on any number of threads.
#include <numeric>

#include "nn/backprop.hpp"
#include "nn/block.hpp"
#include "nn/forward.hpp"
#include "support.hpp"

using namespace hybridcc;
using namespace hybridcc::nn;
using namespace hybridcc::test;

namespace {

// Some rows are far larger than the rest, and so have an exponent.
Matrix<std::uint8_t> quantised_rows(const simd::Kernels& kernels, Index rows, Index cols,
                                    Index large) {
  const Matrix<float> values = random_matrix(rows, cols, 3), back(1, cols);
  Matrix<std::uint8_t> bytes(rows, cols + 1);
  for (Index i = 0; i < rows; ++i) {
    if (i % large == 0) values[i][i % cols] = 15;
    kernels.quantise(values[i], cols, bytes[i]);
    kernels.expand(bytes[i], cols, back.data);
    CHECK(bytes[i][cols] == (i % large == 0));
    for (Index j = 0; j < cols; ++j)
      CHECK(near(back[0][j], values[i][j], i % large ? 1.0 / 32 : 1.0 / 16));
  }
  return bytes;
}

// How far `got` is from `wanted`, over how far that is from `start`.
double relative_miss(const Matrix<float>& got, const Matrix<float>& wanted,
                     const Matrix<float>& start) {
  double miss = 0, size = 0;
  for (Index i = 0; i < got.rows * got.cols; ++i) {
    miss += std::pow(got.data[i] - wanted.data[i], 2),
        size += std::pow(wanted.data[i] - start.data[i], 2);
  }
  return std::sqrt(miss / size);
}

bool same(const Matrix<float>& a, const Matrix<float>& b) {
  return std::equal(a.data, a[a.rows], b.data);
}

void compare(const simd::Kernels& kernels, Index batch, Index inputs, Index units) {
  const Index count = 4 * batch, width = 1 + inputs + 5;
  const auto left = quantised_rows(kernels, count, inputs, 3),
             right = quantised_rows(kernels, count, 5, 4);
  const Features bytes(kernels, {View<const std::uint8_t>(left), View<const std::uint8_t>(right)});
  std::vector<std::int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  const Matrix<float> expanded(count, width);
  bytes.gather(rows, expanded);
  const Features floats(kernels, {View<const float>{expanded.data + 1, count, width - 1, width}});
  std::vector<std::int32_t> labels;
  for (const auto row : rows) labels.push_back(expanded[row][1] > 0);

  const Matrix<float> start = random_matrix(width, units, 1 / std::sqrt(float(width))),
                      output = random_matrix(units, 2, 0.3f), frozen(count, 2);
  const Descent plain{0.1f, 0.01f, 0.5f, 0, 0, 1, false};
  const auto trained = [&](const Features& features, int threads_) {
    Matrix<float> weights = copy_of(start), bias(1, 2);
    train_block(kernels, threads(threads_), features, {labels, {}, 0.1f},
                {rows.data(), 4, batch, batch}, {0.01f, 0.01f, plain},
                {weights, copy_of(output), bias, frozen, 1});
    return weights;
  };
  const Matrix<float> alone = trained(bytes, 1);
  CHECK(near(relative_miss(alone, trained(floats, 1), start), 0, 0.06));
  for (const int more : {2, 3, 8}) CHECK(same(trained(bytes, more), alone));

  const Layer layer(start, simd::Activation::gelu, {start.data, 1, units, units},
                    {start.data, 1, units, units});
  const Matrix<float> exact(count, units), rounded(count, units), zero(count, units);
  freeze<float>(kernels, threads(2), floats, 0, layer, exact);
  freeze<float>(kernels, threads(2), bytes, 0, layer, rounded);
  CHECK(near(relative_miss(rounded, exact, zero), 0, 0.03));

  const std::vector<float> ones(count, 1);
  const auto propagated = [&](Source source, int threads_) {
    Matrix<float> weights = copy_of({start.data, 1 + inputs, units, units}), last(1 + units, 2);
    std::copy_n(output.data, 2 * units, last[1]);
    backpropagate(kernels, threads(threads_),
                  {{source, rows, labels, ones},
                   {},
                   {weights, last},
                   simd::Activation::gelu,
                   {plain, 0.01f, 0, batch + 3, 1}});
    return weights;
  };
  const Matrix<float> first = propagated(View<const std::uint8_t>(left), 1);
  CHECK(near(
      relative_miss(
          first, propagated(View<const float>{expanded.data + 1, count, inputs, width}, 1), start),
      0, 0.06));
  CHECK(same(propagated(View<const std::uint8_t>(left), 3), first));
}

}  // namespace

int main() {
  for (const simd::Kernels* kernels : levels()) {
    std::printf("%s\n", kernels->name);
    compare(*kernels, 7, 3, 1);
    compare(*kernels, 25, 59, 33);
    compare(*kernels, 101, 190, 125);
  }
}
