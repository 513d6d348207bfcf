// Stages of convolution, ReLU and 2 × 2 max pooling, one image at a time.
#pragma once

#include "base/team.hpp"
#include "nn/descent.hpp"

namespace hybridcc::nn {

// Pixels lie row by row, and a pixel's channels together.
struct Shape {
  Index height = 1, width = 1, channels = 1;
  Index size() const { return height * width * channels; }
};

// Each stage's filters are (1 + side · side · channels in) × channels out: the bias, then a patch
// laid out like an image. Images are padded with zeros to keep their size, and pooling rounds up.
struct Convolutions {
  Shape image;
  Index side = 3;
  std::vector<View<float>> filters;
};

// How an image is moved before it is used. Its edge is repeated to fill the gap.
struct Jitter {
  Index down = 0, right = 0;
  bool mirrored = false;
};

// A stage's own state takes `slots` images between the two passes, and `threads` at once.
class Convolver {
 public:
  Convolver(const simd::Kernels&, const Convolutions&, Index slots, int threads);
  ~Convolver();

  Index features() const;
  double flops() const;  // Of one image, going forward.

  void forward(int thread, Index slot, const float* image, Jitter, float* features) const;

  // Adds the gradient of the slot's image to the thread's sums, in fixed point.
  void backward(int thread, Index slot, const float* deltas) const;

  // Moves all threads' sums into one array, which `update` reads.
  std::span<std::int32_t> collect() const;
  void update(const simd::Step&) const;

  void write_back() const;

 private:
  struct Stage;
  const simd::Kernels& kernels_;
  std::vector<Stage> stages_;
  Matrix<std::int32_t> sums_{0, 0};
};

// The last stage's values for each image, which is a row.
void convolve(const simd::Kernels&, const Context&, const Convolutions&, View<const float> images,
              View<float> features);

}  // namespace hybridcc::nn
