#include "nn/classic.hpp"

#include <limits>

#include "nn/sweep.hpp"

namespace hybridcc::nn {
namespace {

void check(const Features& features, const Patterns& patterns, View<const float> weights) {
  features.check(patterns.rows);
  require(patterns.weights.size() == patterns.rows.size() &&
              patterns.values.rows == std::ssize(patterns.rows),
          "each pattern needs a weight and values");
  require(weights.rows == features.width() && weights.cols > 0, "weights do not fit the features");
}

// Runs a group through one layer, into its thread's rows of `values` and `slopes`.
struct Responses {
  Responses(const Sweep& sweep, Index units)
      : values(padded(sweep.threads() * kGroup, units)), slopes(padded(values.rows, units)) {}

  // Returns the first of the rows that it filled.
  Index fill(const simd::Kernels& kernels, const Sweep::Group& group, const Panels& weights,
             simd::Activation activation) const {
    const Index first = group.thread * kGroup;
    kernels.activate({as_left(group.inputs), weights.grid(), group.inputs.rows, weights.rows,
                      weights.count, group.lookahead},
                     activation, as_grid(values, first), as_grid(slopes, first));
    return first;
  }

  // Adds inputsᵀ · slopes to the first rows of `sums`.
  void add_gradient(const simd::Kernels& kernels, const Sweep::Group& group,
                    View<float> sums) const {
    kernels.add({transposed(group.inputs), as_grid(slopes, group.thread * kGroup),
                 group.inputs.cols, group.inputs.rows, sums.cols / kPanel},
                as_grid(sums));
  }

  Matrix<float> values, slopes;
};

}  // namespace

OutputResult train_outputs(const simd::Kernels& kernels, const Context& context,
                           const Features& features, const Patterns& patterns,
                           simd::Activation activation, const QuickpropSettings& settings,
                           View<float> output) {
  check(features, patterns, output);
  require(patterns.values.cols == output.cols, "targets do not fit the outputs");
  const Index width = output.rows, outputs = output.cols;
  const bool sigmoid = activation == simd::Activation::sigmoid;
  const Panels weights(output);
  // Below the gradient, one more row holds the squared error and the number of wrong outputs.
  Sweep sweep(context, features, patterns.rows, width + 1, weights.count * kPanel);
  const Responses responses(sweep, outputs);
  std::vector<Quickprop> states(width * outputs);
  Patience patience(settings);
  OutputResult result;
  float least_error = std::numeric_limits<float>::infinity();

  const auto add = [&](const Sweep::Group& group, View<float> sums) {
    const Index first = responses.fill(kernels, group, weights, activation);
    float squared = 0, wrong = 0;
    for (Index i = 0; i < group.inputs.rows; ++i) {
      const float weight = patterns.weights[group.first + i];
      for (Index j = 0; j < outputs; ++j) {
        const float miss = responses.values[first + i][j] - patterns.values[group.first + i][j];
        float& slope = responses.slopes[first + i][j];
        slope = weight * miss * (sigmoid ? slope + kSlopeOffset : slope);
        squared += weight * miss * miss;
        wrong += std::abs(miss) >= kTolerance;
      }
    }
    sums[width][0] += squared;
    sums[width][1] += wrong;
    responses.add_gradient(kernels, group, sums);
  };
  const auto conclude = [&](View<const float> total, bool stop_asked) {
    const float error = total[width][0];
    result.solved = sigmoid && total[width][1] == 0;
    // Quickprop overshoots now and then, so the last epoch need not be the best.
    if (result.solved || error < least_error) {
      least_error = error;
      weights.copy_to(output);
    }
    if (result.solved || stop_asked || patience.exhausted(error)) return false;
    for (Index i = 0; i < width; ++i) {
      for (Index j = 0; j < outputs; ++j) {
        states[i * outputs + j].step(weights.at(i, j), total[i][j], settings);
      }
    }
    ++result.epochs;
    return true;
  };
  sweep.repeat(add, conclude);
  return result;
}

Index train_pool(const simd::Kernels& kernels, const Context& context, const Features& features,
                 const Patterns& patterns, simd::Activation activation,
                 const QuickpropSettings& settings, View<const float> connected, View<float> pool,
                 View<float> covariances) {
  check(features, patterns, pool);
  const Index width = pool.rows, candidates = pool.cols, outputs = patterns.values.cols;
  require(connected.rows == width && connected.cols == candidates && covariances.rows == outputs &&
              covariances.cols == candidates,
          "connections or covariances do not fit the pool");
  const Panels weights(pool), signs(outputs, candidates);
  // The covariances lie below the gradient.
  Sweep sweep(context, features, patterns.rows, width + outputs, weights.count * kPanel);
  const Responses responses(sweep, candidates);
  const Matrix<float> residuals(sweep.threads() * kGroup, outputs);
  std::vector<Quickprop> states(width * candidates);
  Patience patience(settings);
  Index epochs = 0;

  const auto add = [&](const Sweep::Group& group, View<float> sums) {
    const Index first = responses.fill(kernels, group, weights, activation);
    const Index count = group.inputs.rows;
    const View<float> weighted{residuals[first], count, outputs, residuals.stride};
    for (Index i = 0; i < count; ++i) {
      for (Index j = 0; j < outputs; ++j) {
        weighted[i][j] = patterns.weights[group.first + i] * patterns.values[group.first + i][j];
      }
    }
    kernels.add(
        {transposed(weighted), as_grid(responses.values, first), outputs, count, signs.count},
        as_grid(sums, width));
    kernels.backpropagate({as_left(weighted), signs.grid(), count, outputs, signs.count},
                          as_grid(responses.slopes, first));
    responses.add_gradient(kernels, group, sums);
  };
  // As in the authors' program, one pass does the work of two by using the signs of the epoch
  // before. They start at zero, so the first epoch only measures them.
  const auto conclude = [&](View<const float> total, bool stop_asked) {
    double best = 0;
    for (Index c = 0; c < candidates; ++c) {
      double score = 0;
      for (Index j = 0; j < outputs; ++j) {
        covariances[j][c] = total[width + j][c];
        signs.at(j, c) = covariances[j][c] < 0 ? -1.0f : 1.0f;
        score += std::abs(covariances[j][c]);
      }
      best = std::max(best, score);
    }
    if (stop_asked || patience.exhausted(best)) return false;
    for (Index i = 0; i < width; ++i) {
      for (Index c = 0; c < candidates; ++c) {
        if (connected[i][c] == 0) continue;
        states[i * candidates + c].step(weights.at(i, c), -total[i][c], settings);
      }
    }
    ++epochs;
    return true;
  };
  sweep.repeat(add, conclude);
  weights.copy_to(pool);
  return epochs;
}

}  // namespace hybridcc::nn
