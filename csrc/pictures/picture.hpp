// A grey picture that can be sampled at any scale and angle, for the same cost and without
// aliasing.
#pragma once

#include <complex>

#include "base/matrix.hpp"

namespace hybridcc::pictures {

// x + iy, in pixels from the top left corner, with y downwards.
using Point = std::complex<float>;

class Picture {
 public:
  explicit Picture(View<const float> pixels);

  // out[i][j] is the mean of a square about first + step · (j + i·√−1), as wide as a step but at
  // least a pixel. Beyond the picture it is the nearest such mean, negated.
  void sample(Point first, Point step, View<float> out) const;

 private:
  Matrix<double> sums_;  // Of all pixels above and to the left of each corner.
};

}  // namespace hybridcc::pictures
