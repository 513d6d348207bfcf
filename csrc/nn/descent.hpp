// Gradient descent on a matrix of weights: the schedule, and the state that it keeps.
#pragma once

#include <cmath>

#include "base/team.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// The rate rises over the first `warmup` steps, and falls in a line to zero at the last.
struct Descent {
  float decay = 0, ridge = 0;
  float beta1 = 0.9f, beta2 = 0.99f, epsilon = 1e-8f;
  Index warmup = 1;
  bool adam = true;  // Otherwise beta1 is a plain momentum.

  // The share of the peak rate at a step, counted from 0.
  double pace(Index step, Index steps) const {
    return std::min(double(step + 1) / double(warmup), 1 - double(step) / double(steps));
  }

  // For a gradient that is summed over `batch` rows.
  simd::Step at(Index step, Index steps, Index batch, float peak_rate) const {
    const double t = double(step + 1), rate = peak_rate * pace(step, steps);
    const double unbias = std::sqrt(1 - std::pow(beta2, t));
    return {1.0f / float(batch),
            ridge,
            beta1,
            beta2,
            float(adam ? rate * unbias / (1 - std::pow(beta1, t)) : rate),
            float(epsilon * unbias),
            float(1 - rate * decay),
            adam};
  }
};

// Weights and their moments.
struct Parameters {
  explicit Parameters(View<const float> start)
      : weights(start), mean(start.rows, start.cols), square(start.rows, start.cols) {}

  // Steps the weights from (row, panel) on, down the gradient that `product` gives.
  void update(const simd::Kernels& kernels, const simd::Product& product, const simd::Step& step,
              Index row, Index panel) const {
    kernels.descend(product, step, weights.grid(row, panel), mean.grid(row, panel).data,
                    square.grid(row, panel).data);
  }

  // Steps some of the weights, down integer sums that are laid out like all of them.
  void update_from(const simd::Kernels& kernels, simd::Grid sums, Range rows, Range panels,
                   const simd::Step& step) const {
    const auto corner = [&](const Panels& all) { return all.grid(rows.begin, panels.begin); };
    kernels.descend_sums(from(sums, rows.begin, panels.begin), rows.size(), panels.size(), step,
                         corner(weights), corner(mean).data, corner(square).data);
  }

  Panels weights, mean, square;
};

// The factor that makes a product of its other operand's rows, or of their sum.
inline constexpr float kOne = 1;
inline constexpr simd::Left kOnes{&kOne, 0, 0};

}  // namespace hybridcc::nn
