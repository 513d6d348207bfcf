// What a range camera sees of a mesh.
#pragma once

#include <cstdint>

#include "base/matrix.hpp"
#include "geometry/pose.hpp"

namespace hybridcc::geometry {

// A vertex is a column, a row and a distance. Lowers each pixel of `depth` to the nearest distance
// of the triangles that cover its centre.
void render(const Points& vertices, View<const std::int32_t> triangles, View<float> depth);

}  // namespace hybridcc::geometry
