#include "nn/attribute.hpp"

#include <cmath>

namespace hybridcc::nn {
namespace {

// Over a shorter run, rounding would swamp the secant, and the mean of two slopes is as good.
constexpr float kLeastRun = 0.01f;

// Some rows on their way through the hidden layers. A unit has the same column in all three.
struct Pass {
  Pass(Index rows, Index width)
      : values(padded(rows, width + kPanel)),
        sums(padded(rows, width + kPanel)),
        slopes(padded(rows, width + kPanel)) {
    for (Index i = 0; i < rows; ++i) values[i][0] = 1;
  }

  void run(const simd::Kernels& kernels, std::span<const Layer* const> hidden, Index rows) const {
    for (const Layer* layer : hidden) {
      const Panels& w = layer->weights;
      const simd::Product product{as_left(values), w.grid(), rows, w.rows, w.count};
      kernels.assign(product, as_grid(sums, 0, w.rows));
      kernels.activate(product, layer->activation, as_grid(values, 0, w.rows),
                       as_grid(slopes, 0, w.rows));
      const float *gain = layer->gain.grid().data, *offset = layer->offset.grid().data;
      for (Index i = 0; i < rows; ++i) {
        float *value = values[i] + w.rows, *slope = slopes[i] + w.rows;
        for (Index j = 0; j < w.cols; ++j)
          value[j] = value[j] * gain[j] + offset[j], slope[j] *= gain[j];
      }
    }
  }

  // Turns the slopes from column `first` on into those of the lines from the reference.
  void take_secants(const Pass& reference, Index first, Index last, Index rows) const {
    const float *value = reference.values[0], *sum = reference.sums[0],
                *slope = reference.slopes[0];
    for (Index i = 0; i < rows; ++i) {
#pragma omp simd
      for (Index j = first; j < last; ++j) {
        const float run = sums[i][j] - sum[j], secant = (values[i][j] - value[j]) / run;
        slopes[i][j] = std::abs(run) > kLeastRun ? secant : (slopes[i][j] + slope[j]) / 2;
      }
    }
  }

  Matrix<float> values, sums, slopes;
};

}  // namespace

void attribute(const simd::Kernels& kernels, const Context& context, View<const float> inputs,
               std::span<const Layer* const> layers, View<float> out) {
  require(!layers.empty(), "a network needs an output layer");
  const auto hidden = layers.first(layers.size() - 1);
  const Layer& output = *layers.back();
  const Index outputs = output.weights.cols;
  Index width = 1 + inputs.cols;
  double weights = width;
  std::vector<Panels> backward;
  for (const Layer* layer : hidden) {
    const Panels& w = layer->weights;
    require(w.rows == width, "a layer does not fit what precedes it");
    const Panels& turned = backward.emplace_back(w.cols, w.rows);
    for (Index panel = 0; panel < turned.count; ++panel) turned.transpose(w, 0, panel);
    width += w.cols, weights += w.rows * w.cols;
  }
  require(
      output.weights.rows == width && out.rows == inputs.rows && out.cols == outputs * inputs.cols,
      "the output has the wrong shape");
  const Matrix<float> direct(outputs, width);
  for (Index k = 0; k < outputs; ++k) {
    for (Index j = 0; j < width; ++j) direct[k][j] = output.weights.at(j, k) * output.gain.at(0, k);
  }
  const Pass reference(1, width);
  reference.run(kernels, hidden, 1);

  const Index group = std::min(kGroup, inputs.rows);
  Team team(context, 2 * weights * outputs * inputs.rows, ceil_div(inputs.rows, kStrip));
  std::vector<Pass> passes;
  for (int thread = 0; thread < team.size(); ++thread) passes.emplace_back(group, width);
  team.run([&](int thread) {
    const Range mine = split(inputs.rows, thread, team.size(), kStrip);
    const Pass& pass = passes[thread];
    const View<float> gradients = pass.sums;  // Free once the secants have been taken.
    for (Index first = mine.begin; first < mine.end && team.carry_on(); first += group) {
      const Index rows = std::min(group, mine.end - first);
      for (Index i = 0; i < rows; ++i)
        std::copy_n(inputs[first + i], inputs.cols, pass.values[i] + 1);
      pass.run(kernels, hidden, rows);
      pass.take_secants(reference, 1 + inputs.cols, width, rows);
      for (Index k = 0; k < outputs; ++k) {
        for (Index i = 0; i < rows; ++i) std::copy_n(direct[k], width, gradients[i]);
        for (auto w = backward.rbegin(); w != backward.rend(); ++w) {
          // The product writes whole panels, so it must not read from where it writes.
          for (Index i = 0; i < rows; ++i) {
            const float *gradient = gradients[i] + w->cols, *slope = pass.slopes[i] + w->cols;
            float* delta = pass.values[i] + w->cols;
#pragma omp simd
            for (Index j = 0; j < w->rows; ++j) delta[j] = gradient[j] * slope[j];
          }
          kernels.add({as_left(pass.values, 0, w->cols), w->grid(), rows, w->rows, w->count},
                      as_grid(gradients));
        }
        for (Index i = 0; i < rows; ++i) {
          const float *gradient = gradients[i] + 1, *input = inputs[first + i];
          float* to = out[first + i] + k * inputs.cols;
#pragma omp simd
          for (Index j = 0; j < inputs.cols; ++j) to[j] = gradient[j] * input[j];
        }
      }
    }
  });
}

}  // namespace hybridcc::nn
