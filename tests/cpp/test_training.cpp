// The training loops' gradients by finite differences, and their independence of the threads.
#include <functional>
#include <numeric>

#include "nn/block.hpp"
#include "nn/classic.hpp"
#include "nn/forward.hpp"
#include "nn/inputs.hpp"
#include "support.hpp"

using namespace hybridcc;
using namespace hybridcc::nn;
using namespace hybridcc::test;
using simd::Activation;

namespace {

struct Job {
  Job(Index n, Index inputs, Index n_outputs)
      : left(random_matrix(n, inputs)),
        right(random_matrix(n, 3)),
        features(*simd::supported().front(), {View<const float>(left), View<const float>(right)}),
        values(random_matrix(n, n_outputs, 0.5f)),
        rows(n),
        labels(n),
        weights(n) {
    std::iota(rows.begin(), rows.end(), 0);
    for (Index i = 0; i < n; ++i) labels[i] = i % n_outputs, weights[i] = 0.5f + i % 3;
  }

  double net(Index row, View<const float> w, Index unit) const {
    double sum = w[0][unit];
    for (Index k = 0; k < left.cols; ++k) sum += double(left[row][k]) * w[1 + k][unit];
    for (Index k = 0; k < 3; ++k) sum += double(right[row][k]) * w[1 + left.cols + k][unit];
    return sum;
  }

  Matrix<float> left, right;
  Features features;
  Matrix<float> values;
  std::vector<std::int64_t> rows;
  std::vector<std::int32_t> labels;
  std::vector<float> weights;
};

// Checks that going from `before` to `after` was a step of `rate` down the gradient of `loss`.
void check_step(View<float> before, View<const float> after, double rate,
                const std::function<double()>& loss) {
  for (Index i = 0; i < before.rows * before.cols; ++i) {
    const float w = before.data[i], high = w + 1e-4f, low = w - 1e-4f;
    before.data[i] = high;
    const double above = loss();
    before.data[i] = low;
    const double gradient = (above - loss()) / (double(high) - low);
    before.data[i] = w;
    CHECK(near((w - after.data[i]) / rate, gradient, 1e-4 * (1 + std::abs(gradient))));
  }
}

void test_block_gradient(const simd::Kernels& kernels, bool classes, Index micro_batches) {
  const Job job(13, 4, 3);
  const Matrix<float> units = random_matrix(8, 19), output = random_matrix(19, 3, 0.3f),
                      bias = random_matrix(1, 3), frozen = random_matrix(13, 3);
  const auto loss = [&] {
    double total = 0;
    for (Index i = 0; i < 13; ++i) {
      double sum_exp = 0;
      for (Index j = 0; j < 3; ++j) {
        double z = 0.7 * frozen[i][j] + bias[0][j];
        for (Index u = 0; u < 19; ++u) {
          z += activate(Activation::gelu, job.net(i, units, u)) * output[u][j];
        }
        sum_exp += std::exp(z);
        total += classes ? -z * (0.1 / 3 + 0.9 * (j == job.labels[i]))
                         : std::pow(z - job.values[i][j], 2) / 2;
      }
      total += classes ? std::log(sum_exp) : 0;
    }
    return total / 13;
  };
  // With an epsilon that dwarfs the gradient, Adam's first step is plain descent.
  const BlockSettings descent{1e7f, 1e7f, {0, 0, 0.9f, 0.99f, 1e7f, 1}};
  const Goal goal = classes ? Goal{job.labels, {}, 0.1f} : Goal{{}, job.values};
  const auto u = copy_of(units), o = copy_of(output), b = copy_of(bias);
  train_block(kernels, threads(1), job.features, goal, {job.rows.data(), 1, 13, 13}, descent,
              {u, o, b, frozen, 0.7f}, {micro_batches});
  check_step(units, u, 1, loss);
  check_step(output, o, 1, loss);
  check_step(bias, b, 1, loss);
}

void test_output_gradient(const simd::Kernels& kernels) {
  const Job job(201, 4, 3);
  const Matrix<float> output = random_matrix(8, 3), after = copy_of(output);
  train_outputs(kernels, threads(1), job.features, {job.rows, job.weights, job.values},
                Activation::identity, {1e-3f, 2, 0, 8, 1, 0}, after);
  check_step(output, after, 1e-3, [&] {
    double total = 0;
    for (Index i = 0; i < 201; ++i) {
      for (Index j = 0; j < 3; ++j) {
        total += job.weights[i] * std::pow(job.net(i, output, j) - job.values[i][j], 2) / 2;
      }
    }
    return total;
  });
}

void test_pool_gradient(const simd::Kernels& kernels, Activation kind) {
  const Job job(201, 2, 3);
  const Matrix<float> pool = random_matrix(6, 5), after = copy_of(pool), covariances(3, 5);
  const Matrix<float> connected = random_matrix(6, 5);
  // The first epoch finds the signs, and the second takes the step.
  train_pool(kernels, threads(1), job.features, {job.rows, job.weights, job.values}, kind,
             {0.1f, 2, 0, 8, 2, 0}, connected, after, covariances);
  check_step(pool, after, 0.1, [&] {
    double score = 0;
    for (Index c = 0; c < 5; ++c) {
      for (Index j = 0; j < 3; ++j) {
        double covariance = 0;
        for (Index i = 0; i < 201; ++i) {
          covariance += job.weights[i] * job.values[i][j] * activate(kind, job.net(i, pool, c));
        }
        score += std::abs(covariance);
      }
    }
    return -score;
  });
}

void test_threads_change_no_bit(const simd::Kernels& kernels) {
  const Job job(610, 397, 5);
  const Matrix<float> units = random_matrix(401, 61, 0.1f), frozen = random_matrix(610, 5);
  const Matrix<float> axes = random_matrix(397, 3), correction = random_matrix(3, 397);
  const std::vector<double> ones(397, 1), row_weights(610, 1);
  const auto results = [&](int count) {
    const Context context = threads(count);
    const Matrix<float> u = copy_of(units), pool = copy_of(units), o(61, 5), b(1, 5),
                        direct(401, 5), covariances(5, 61), hidden(610, 61), scaled(610, 397);
    const Patterns patterns{job.rows, job.weights, job.values};
    const QuickpropSettings quickprop{1e-4f, 2, 1e-4f, 8, 3, 0};
    train_block(kernels, context, job.features, {job.labels, {}, 0.1f},
                {job.rows.data(), 5, 122, 122}, {0.01f, 0.01f, {}}, {u, o, b, frozen, 0.7f});
    train_block(kernels, context, job.features, {job.labels, {}, 0.1f},
                {job.rows.data(), 2, 300, 300}, {0.01f, 0.01f, {}}, {u, o, b, frozen, 0.7f}, {3});
    train_outputs(kernels, context, job.features, patterns, Activation::sigmoid, quickprop, direct);
    train_pool(kernels, context, job.features, patterns, Activation::gaussian, quickprop, units,
               pool, covariances);
    const Layer layer(u, Activation::gelu, {units.data, 1, 61, 61}, {units.data, 1, 61, 61});
    forward(kernels, context, job.features, job.rows, std::vector{&layer}, hidden);
    const Scaler scaler(ones, ones, std::vector(397, -1.5f), std::vector(397, 1.5f), 397);
    standardise<float, float>(kernels, context, job.left, scaler, {}, {axes, correction}, scaled);
    const Matrix<double> moments(4, 397);
    add_moments<float>(kernels, context, job.left, row_weights, ones, moments);

    std::vector<double> all(moments.data, moments.data + 4 * 397);
    for (const auto* m : {&u, &o, &b, &direct, &pool, &covariances, &hidden, &scaled}) {
      all.insert(all.end(), m->data, m->data + m->rows * m->cols);
    }
    return all;
  };
  const auto alone = results(1);
  for (const int count : {2, 3, 4, 7, 12}) CHECK(results(count) == alone);
}

// The other shard always moves by 10, and counts for three quarters.
void test_averaging_applies_the_mean_change_with_momentum() {
  const Context context{1, 0, 2, [](auto words) { words[0] += 15 << 23; }, {}, true};
  float weight = 1;
  Averager averager(context, {6, 0.25f}, {{&weight, 1}});
  for (int step = 1; step <= 6; ++step) {
    ++weight;
    CHECK(averager.after_step(1, false, false) == (step == 6));
  }
  CHECK(near(weight, 1 + 9 * 1.4, 1e-5) && !averager.stopped());
  CHECK(averager.after_step(1, true, true) && averager.stopped());
  CHECK(near(weight, 1 + 9 * 1.4 + 7.5 + 0.4 * (0.4 * 9 + 7.5), 1e-5));
}

}  // namespace

int main() {
  test_averaging_applies_the_mean_change_with_momentum();
  for (const simd::Kernels* kernels : levels()) {
    std::printf("%s\n", kernels->name);
    for (const bool classes : {true, false}) {
      for (const Index micro_batches : {1, 13})
        test_block_gradient(*kernels, classes, micro_batches);
    }
    test_output_gradient(*kernels);
    for (const auto kind : {Activation::sigmoid, Activation::gaussian}) {
      test_pool_gradient(*kernels, kind);
    }
    test_threads_change_no_bit(*kernels);
  }
}
