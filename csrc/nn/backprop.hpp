// Trains a layered network by backpropagation: any convolutions, dense layers, and a softmax.
#pragma once

#include "nn/convolution.hpp"
#include "nn/features.hpp"

namespace hybridcc::nn {

// Example i is row rows[i] of the inputs. The weights should average 1.
struct Examples {
  Source inputs;  // Quantised ones make the first layer multiply in int8.
  RowNumbers rows;
  std::span<const std::int32_t> labels;
  std::span<const float> weights;
};

struct BackpropSettings {
  Descent descent;
  float rate = 0, smoothing = 0;
  Index batch = 1, epochs = 1;
  double error_goal = -1;
  Index shift = 0;  // Images are moved by up to this many pixels each way.
  bool mirror = false;
  std::uint64_t seed = 0;
};

// A dense layer is (1 + inputs) × units, with the bias first. All are trained in place.
struct BackpropJob {
  Examples examples;
  Convolutions convolutions;
  std::vector<View<float>> layers;
  simd::Activation activation;
  BackpropSettings settings;

  double flops_a_row() const;
};

// Is told the number of an epoch or a job that has ended, from 0, and its error. It may throw.
using Report = std::function<void(Index, double)>;

// Returns each epoch's error: the mean squared difference between the probabilities and their
// targets of 0 or 1. Stops when that meets the goal, or is not a number. Up to about 20 epochs are
// reported, and the last is among them.
std::vector<double> backpropagate(const simd::Kernels&, const Context&, const BackpropJob&,
                                  const Report& = {});

// Trains each on one thread, in order, and reports it from that thread.
std::vector<std::vector<double>> backpropagate_each(const simd::Kernels&, const Context&,
                                                    std::span<const BackpropJob>,
                                                    const Report& = {});

}  // namespace hybridcc::nn
