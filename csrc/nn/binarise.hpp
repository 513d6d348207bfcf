// Turns grey images into the patterns that Hopfield networks store.
#pragma once

#include "base/team.hpp"

namespace hybridcc::nn {

// Stretches each image, which is a row, to 256 levels, equalises it by CLAHE, and sets the bits of
// the pixels above level 127. A bin is clipped at `clip` times the height of a flat histogram.
void binarise(const Context&, View<const float> images, Index width, float clip,
              View<std::uint64_t> out);

}  // namespace hybridcc::nn
