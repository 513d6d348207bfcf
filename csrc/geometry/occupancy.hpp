// Where a cloud's surface lies around a pose, as the input of a network.
#pragma once

#include "geometry/pose.hpp"

namespace hybridcc::geometry {

// Cells up, across and forwards. They are 7 mm wide at the nose, and four times that at the rim.
inline constexpr std::array<int, 3> kCells{20, 16, 12};
inline constexpr int kCellCount = kCells[0] * kCells[1] * kCells[2];

// Writes a value below 1 for each cell. The points should be about 4 mm apart.
void occupancy(const Points&, const Pose&, float* cells);

}  // namespace hybridcc::geometry
