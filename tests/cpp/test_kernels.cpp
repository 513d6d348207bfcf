// Every kernel at every level, against double arithmetic, on shapes that leave ragged edges.
#include <limits>

#include "support.hpp"

using namespace hybridcc;
using namespace hybridcc::nn;
using namespace hybridcc::test;
using simd::Activation;

namespace {

constexpr double kEpsilon = std::numeric_limits<float>::epsilon();

struct Case {
  Case(Index rows, Index depth, Index cols, bool transpose)
      : a(transpose ? random_matrix(depth, rows) : random_matrix(rows, depth)),
        b(random_matrix(depth, cols)),
        product{transpose ? transposed(a) : as_left(a), b.grid(), rows, depth, b.count} {}

  Panels random_like_product() const { return Panels(random_matrix(product.rows, b.cols)); }

  // Calls check(i, j, exact value, bound on float's rounding error).
  template <class Check>
  void each(Check check) const {
    for (Index i = 0; i < product.rows; ++i) {
      for (Index j = 0; j < b.cols; ++j) {
        double sum = 0, size = 1;
        for (Index k = 0; k < product.depth; ++k) {
          const double left = product.a.data[i * product.a.row_step + k * product.a.depth_step];
          sum += left * b.at(k, j);
          size += std::abs(left * b.at(k, j));
        }
        check(i, j, sum, (std::sqrt(product.depth) + 4) * kEpsilon * size);
      }
    }
  }

  Matrix<float> a;
  Panels b;
  simd::Product product;
};

void test_sums(const simd::Kernels& kernels, const Case& c) {
  const Matrix<float> before = random_matrix(c.product.rows, c.b.cols);
  const Panels added(before), multiplied(before);
  const Matrix<std::int32_t> fixed(c.product.rows, c.b.count * kPanel);
  kernels.add(c.product, added.grid());
  kernels.backpropagate(c.product, multiplied.grid());
  kernels.add_fixed(c.product, fixed.data, fixed.stride);
  kernels.add_fixed(c.product, fixed.data, fixed.stride);
  const Matrix<std::int32_t> by_panels(fixed.rows, fixed.cols);
  kernels.sum_panels(c.product, by_panels.data, by_panels.stride);
  c.each([&](Index i, Index j, double sum, double error) {
    CHECK(near(by_panels[i][j] / simd::kFixedScale, sum,
               error + ceil_div(c.product.depth, kPanel) / simd::kFixedScale));
    CHECK(near(added.at(i, j), before[i][j] + sum, error));
    CHECK(near(multiplied.at(i, j), before[i][j] * sum, error));
    CHECK(near(fixed[i][j] / simd::kFixedScale, 2 * sum, 2 * (error + 1 / simd::kFixedScale)));
  });
}

void test_activation(const simd::Kernels& kernels, const Case& c, Activation kind) {
  const Panels values = c.random_like_product(), slopes = c.random_like_product(),
               scaled = c.random_like_product();
  const Panels gain(random_matrix(1, c.b.cols)), offset(random_matrix(1, c.b.cols));
  kernels.activate(c.product, kind, values.grid(), slopes.grid());
  kernels.apply(c.product, kind, gain.grid().data, offset.grid().data, scaled.grid());
  c.each([&](Index i, Index j, double z, double error) {
    const double slope = (activate(kind, z + 1e-7) - activate(kind, z - 1e-7)) / 2e-7;
    CHECK(near(values.at(i, j), activate(kind, z), 2 * error));
    CHECK(near(slopes.at(i, j), slope, 2 * error + 1e-6));
    CHECK(near(scaled.at(i, j), activate(kind, z) * gain.at(0, j) + offset.at(0, j), 2 * error));
  });
}

void test_adam(const simd::Kernels& kernels, const Case& c) {
  const simd::Step s{0.5f, 0.1f, 0.8f, 0.9f, 0.3f, 0.01f, 0.95f};
  const Matrix<float> w = random_matrix(c.product.rows, c.b.cols),
                      m = random_matrix(w.rows, w.cols);
  const Matrix<float> v(w.rows, w.cols);
  std::fill_n(v.data, v.rows * v.cols, 0.7f);
  const Panels weights(w), mean(m), square(v);
  kernels.descend(c.product, s, weights.grid(), mean.grid().data, square.grid().data);
  c.each([&](Index i, Index j, double sum, double error) {
    const double g = 0.5 * sum + 0.1 * w[i][j];
    const double m1 = 0.8 * m[i][j] + 0.2 * g, v1 = 0.9 * 0.7 + 0.1 * g * g;
    CHECK(near(mean.at(i, j), m1, error));
    CHECK(near(square.at(i, j), v1, error * (1 + std::abs(g))));
    CHECK(near(weights.at(i, j), 0.95 * w[i][j] - 0.3 * m1 / (std::sqrt(v1) + 0.01), error));
  });
}

void test_lookahead_changes_nothing(const simd::Kernels& kernels, const Case& c) {
  const Panels plain(c.product.rows, c.b.cols), ahead(c.product.rows, c.b.cols);
  const std::vector<const void*> lines(3, c.a.data);
  simd::Lookahead lookahead{lines.data(), lines.data() + lines.size()};
  simd::Product product = c.product;
  kernels.add(product, plain.grid());
  product.lookahead = &lookahead;
  kernels.add(product, ahead.grid());
  c.each([&](Index i, Index j, double, double) { CHECK(plain.at(i, j) == ahead.at(i, j)); });
}

void test_softmax(const simd::Kernels& kernels, Index cols, float scale) {
  const Index stride = round_up(cols, kPanel);
  const Matrix<float> old = random_matrix(3, cols, scale), bias = random_matrix(1, stride),
                      values(3, stride);
  const Matrix<std::int32_t> sums(3, stride);
  for (Index j = 0; j < stride; ++j) sums[1][j] = std::int32_t(j % 5 - 2) << 15;
  const std::int32_t* twice[] = {sums.data, sums.data};
  const std::int64_t rows[] = {2, 0, 1};
  kernels.finish({values.data, twice, 2, bias.data, old.data, rows, 0.5f, 3, cols, stride});
  kernels.softmax(values.data, 3, cols, stride, 0.01f);
  for (Index i = 0; i < 3; ++i) {
    const auto share = [&](Index j) {
      return std::exp(0.5 * old[rows[i]][j] + bias[0][j] + sums[i][j] / 32768.0);
    };
    double total = 0;
    for (Index j = 0; j < cols; ++j) total += share(j);
    for (Index j = 0; j < cols; ++j) {
      CHECK(near(values[i][j], share(j) / total - 0.01, 8 * kEpsilon * scale));
    }
  }
}

}  // namespace

int main() {
  for (const simd::Kernels* kernels : levels()) {
    std::printf("%s\n", kernels->name);
    for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 20}) {
      for (const Index depth : {1, 7, 8, 33, 131}) {
        for (const Index cols : {1, 17, 48, 113}) {
          const Case c(rows, depth, cols, (rows + depth) % 2);
          test_sums(*kernels, c);
          test_adam(*kernels, c);
          test_lookahead_changes_nothing(*kernels, c);
          for (int kind = 0; kind < 5; ++kind) test_activation(*kernels, c, Activation(kind));
        }
      }
    }
    for (const Index cols : {1, 2, 15, 16, 17, 70}) {
      for (const float scale : {1.0f, 500.0f}) test_softmax(*kernels, cols, scale);
    }
  }
}
