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

  // A place outside the grid gets the first voxel, a corner that is far from the face.
  int voxel_of(float x, float y, float z) const {
    const float per_mm = 1 / voxel;
    x = (x - corner.x) * per_mm, y = (y - corner.y) * per_mm, z = (z - corner.z) * per_mm;
    const bool inside =
        (x >= 0) & (y >= 0) & (z >= 0) & (x < shape[0]) & (y < shape[1]) & (z < shape[2]);
    return (int(inside ? x : 0) * shape[1] + int(inside ? y : 0)) * shape[2] + int(inside ? z : 0);
  }

  std::vector<Sample> samples;
  std::vector<std::int16_t> nearest;  // The sample nearest to each voxel, z fastest; −1 for none.
  std::array<int, 3> shape;
  Vec corner;
  float voxel;
};

// Up to `most` distinct poses, best first, from trying up to `noses` bulges. Whether any is a
// face's is for the caller to say.
std::vector<Pose> candidates(const Template&, const Points&, int noses, int most);

// A nearly right pose, fitted to the parts that expressions leave alone.
Pose refine(const Template&, const Points&, Pose);

}  // namespace hybridcc::geometry
