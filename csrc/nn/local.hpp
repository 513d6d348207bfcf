// Layers whose units each see one window of an image. If all windows share their weights, the layer
// is a convolution; if one window covers the image, it is dense.
#pragma once

#include "nn/convolution.hpp"

namespace hybridcc::nn {

// Windows start `step` pixels apart, on an image that has `margin` zeros on every side.
struct Tiling {
  Shape image;
  Index height, width, step, margin;

  Index down() const { return (image.height + 2 * margin - height) / step + 1; }
  Index across() const { return (image.width + 2 * margin - width) / step + 1; }
  Index count() const { return down() * across(); }
  Index depth() const { return height * width * image.channels; }
};

// `weights` has 1 + depth rows, bias first, for each window or once for all. Its columns, the
// units of a window, are whole panels. The values are an image with a pixel for each window.
struct LocalLayer {
  Tiling tiling;
  View<const float> weights;
  simd::Activation activation;
};

// Each row is one image. The activation's `slopes` are kept for `local_backward`.
void local_forward(const simd::Kernels&, const Context&, const LocalLayer&,
                   View<const float> inputs, View<float> values, View<float> slopes);

// From the loss's derivatives by the values, writes those by the weights, in units of
// 1 / kGradientScale, and by the inputs, unless `input_deltas` has no rows.
void local_backward(const simd::Kernels&, const Context&, const LocalLayer&,
                    View<const float> inputs, View<const float> deltas, View<const float> slopes,
                    View<std::int32_t> gradient, View<float> input_deltas);

// One step of all `weights` down such a gradient.
void descend(const simd::Kernels&, const Context&, const simd::Step&, View<std::int32_t> gradient,
             View<float> weights, View<float> mean, View<float> square);

}  // namespace hybridcc::nn
