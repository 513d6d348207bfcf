// One fully connected layer under backpropagation. Only for backprop.cpp.
#pragma once

#include "base/team.hpp"
#include "nn/descent.hpp"

namespace hybridcc::nn::detail {

// What passes between two layers, for each row of a batch: values forward, and deltas back.
class Signals {
 public:
  Signals(Index batch, Index width)
      : units(width), values(padded(batch, kPanel + width)), deltas(padded(batch, width)) {
    set_constant();
  }

  // The constant 1 ends a panel of its own, so that the values start one.
  void set_constant() const {
    for (Index i = 0; i < values.rows; ++i) values[i][kPanel - 1] = 1;
  }
  float* row(Index i) const { return values[i] + kPanel; }

  Index units;
  Matrix<float> values;
  Matrix<float> deltas;  // The slopes of the units, until the next layer multiplies them.
};

struct Tile {
  Range rows, panels;
};

// Every method fills one thread's tile of a product, so no sum is ever cut.
class Dense {
 public:
  // This rank works out the units in `panels`.
  Dense(const simd::Kernels& kernels, View<const float> weights, simd::Activation activation,
        Range panels)
      : ours(panels),
        parameters(weights),
        kernels_(kernels),
        activation_(activation),
        transposed_(weights.cols, weights.rows - 1) {}

  void forward(int thread, int threads, Index batch, const Signals& in, const Signals& out) const {
    const auto [rows, panels] = tile(batch, thread, threads);
    const Index col = panels.begin * kPanel;
    for (Index row = rows.begin; row < rows.end; row += kGroup) {
      kernels_.activate({as_left(in.values, row, kPanel - 1), weights().grid(0, panels.begin),
                         std::min(kGroup, rows.end - row), weights().rows, panels.size()},
                        activation_, as_grid(out.values, row, kPanel + col),
                        as_grid(out.deltas, row, col));
    }
  }

  // Finds the deltas of some panels of the inputs.
  void backward(Range panels, Index batch, const Signals& in, const Signals& out) const {
    for (Index panel = panels.begin; panel < panels.end; panel += kWide) {
      const Index count = std::min(kWide, panels.end - panel);
      for (Index i = 0; i < count; ++i) transposed_.transpose(weights(), 1, panel + i);
      kernels_.backpropagate(
          {as_left(out.deltas), transposed_.grid(0, panel), batch, out.units, count},
          as_grid(in.deltas, 0, panel * kPanel));
    }
  }

  void update(int thread, int threads, Index batch, const Signals& in, const Signals& out,
              const simd::Step& step, simd::Lookahead* lookahead) const {
    const auto [rows, panels] = tile(weights().rows, thread, threads);
    for (Index row = rows.begin; row < rows.end; row += kGroup) {
      parameters.update(
          kernels_,
          {transposed(in.values, kPanel - 1 + row), as_grid(out.deltas, 0, panels.begin * kPanel),
           std::min(kGroup, rows.end - row), batch, panels.size(), lookahead},
          step, row, panels.begin);
    }
  }

  const Panels& weights() const { return parameters.weights; }

  Range ours;
  Parameters parameters;

 private:
  static constexpr Index kWide = 4;  // Panels in the kernels' widest tile.

  // By units if there are enough, since their weights then stay in one core's cache.
  Tile tile(Index rows, int thread, int threads) const {
    if (ours.size() < 2 * threads) return {split(rows, thread, threads, kStrip), ours};
    return {{0, rows}, split(ours, thread, threads)};
  }

  const simd::Kernels& kernels_;
  const simd::Activation activation_;
  Panels transposed_;
};

}  // namespace hybridcc::nn::detail
