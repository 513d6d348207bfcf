// Finds a face in a point cloud, in any pose, by fitting a generic one at every likely nose.
#pragma once

#include <cstdint>

#include "geometry/pose.hpp"

namespace hybridcc::geometry {

// A generic face with its nose tip at the origin, looking along z, with y up.
struct Template {
  struct Sample {
    Vec point, normal;
    float telling;  // How much a match here says that this is a face.
    float rigid;    // How little expressions move it.
  };

  // The sample nearest to a place, or null far from the face.
  const Sample* nearest_to(Vec place) const;

  std::vector<Sample> samples;
  std::vector<std::int16_t> nearest;  // For each voxel, with z fastest; −1 for none.
  std::array<int, 3> shape;
  Vec corner;
  float voxel;
};

// The best pose, found by trying up to `noses` bulges. Whether it is a face is for the caller to
// say.
Pose locate(const Template&, const Points&, int noses);

}  // namespace hybridcc::geometry
