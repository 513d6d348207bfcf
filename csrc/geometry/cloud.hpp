// Thinning point clouds, and describing the surface around each point.
#pragma once

#include "geometry/pose.hpp"

namespace hybridcc::geometry {

// The mean of the points in each occupied cube. Coordinates must be within a million cubes of 0.
Points thin(const Points&, float cube);

struct Patch {
  Vec point;
  Vec normal;  // Of unit length, and of either sign.
  Vec bulge;   // From the neighbours' mean to the point.
  int count;   // Neighbours, the point included.
};

// The shape of the cloud within `radius` of each of its points, in no particular order.
std::vector<Patch> patches(const Points& cloud, float radius);

}  // namespace hybridcc::geometry
