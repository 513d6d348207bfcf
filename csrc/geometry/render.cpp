#include "geometry/render.hpp"

namespace hybridcc::geometry {

void render(const Points& vertices, View<const std::int32_t> triangles, View<float> depth) {
  require(triangles.cols == 3, "a triangle has three vertices");
  const auto vertex = [&](Index number) {
    require(0 <= number && number < std::ssize(vertices), "a triangle names no vertex");
    return vertices[number];
  };
  for (Index t = 0; t < triangles.rows; ++t) {
    const Vec a = vertex(triangles[t][0]), b = vertex(triangles[t][1]), c = vertex(triangles[t][2]);
    const auto pixels = [](float p, float q, float r, Index count) {
      const float first = std::max(std::min({p, q, r}), 0.0f), last = std::max({p, q, r});
      return std::pair(Index(first + 0.9999f), std::min(last < 0 ? -1 : Index(last), count - 1));
    };
    const auto [left, right] = pixels(a.x, b.x, c.x, depth.cols);
    const auto [top, bottom] = pixels(a.y, b.y, c.y, depth.rows);
    const float area = cross(b - a, c - a).z;
    if (left > right || std::abs(area) < 1e-9f) continue;
    for (Index row = top; row <= bottom; ++row) {
      for (Index col = left; col <= right; ++col) {
        const Vec p{float(col), float(row), 0};
        const float u = cross(b - p, c - p).z / area, v = cross(c - p, a - p).z / area;
        if (std::min({u, v, 1 - u - v}) < -1e-3f) continue;
        depth[row][col] = std::min(depth[row][col], u * a.z + v * b.z + (1 - u - v) * c.z);
      }
    }
  }
}

}  // namespace hybridcc::geometry
