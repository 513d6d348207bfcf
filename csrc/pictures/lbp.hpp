// A boosted cascade of multi-block local binary patterns (Liao and others, 2007), as OpenCV stores
// one.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/matrix.hpp"

namespace hybridcc::pictures {

// It compares the middle one of 3 × 3 equal blocks with the others, clockwise from the top left,
// which gives the bits of a pattern from the highest.
struct Stump {
  std::array<int, 4> block;              // The top left one's x, y, width and height in a window.
  std::array<std::int32_t, 8> patterns;  // A bit for each; if it is set, the first value counts.
  std::array<float, 2> values;
};

struct Stage {
  std::vector<Stump> stumps;
  float threshold;  // That their values must add up to.
};

class LbpCascade {
 public:
  LbpCascade(int window, std::vector<Stage> stages);

  // out[i][j] = how many stages the window at `stride` · (j, i) passes. Pixels are grey levels up
  // to 255. Their signs are ignored, except that a window whose middle is negative passes none.
  void scan(View<const float> pixels, Index stride, View<std::uint8_t> out) const;

 private:
  int window_;
  std::vector<Stage> stages_;
};

}  // namespace hybridcc::pictures
