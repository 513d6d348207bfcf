// Rebuilds a located face as a height field, centred on its own plane of symmetry.
#pragma once

#include "geometry/spline.hpp"

namespace hybridcc::geometry {

struct Resampled {
  Pose pose;
  std::vector<float> depth;    // At each node.
  std::vector<float> support;  // About 1 where the scan shows the face, and 0 in holes.
};

// `generic` is the template's height field. `trust` says, for each of its nodes, how much a point
// there counts: nothing outside the face, and little where it is steep.
Resampled resample(const Points&, Pose, const Spline& generic, const std::vector<float>& trust,
                   float stiffness);

}  // namespace hybridcc::geometry
