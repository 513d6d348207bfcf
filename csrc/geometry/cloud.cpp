#include "geometry/cloud.hpp"

#include <bit>
#include <cstdint>
#include <numeric>
#include <span>

namespace hybridcc::geometry {
namespace {

// Points sorted into cubes, which a hash table finds.
class Cubes {
 public:
  Cubes(const Points& points, float size)
      : per_mm_(1 / size), slots_(std::bit_ceil(2 * points.size() + 2)), sorted_(points.size()) {
    std::vector<int> cube_of(points.size());
    for (std::size_t i = 0; i < points.size(); ++i) {
      const std::uint64_t key = key_of(points[i]);
      Slot& slot = slots_[find(key)];
      if (slot.cube < 0) {
        slot = {key, int(starts_.size())};
        starts_.push_back(0);
      }
      ++starts_[cube_of[i] = slot.cube];
    }
    starts_.push_back(0);
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::size_t i = 0; i < points.size(); ++i) sorted_[--starts_[cube_of[i]]] = points[i];
  }

  int count() const { return int(starts_.size()) - 1; }
  std::span<const Vec> operator[](int cube) const {
    return {sorted_.data() + starts_[cube], sorted_.data() + starts_[cube + 1]};
  }

  // Visits every point in the 27 cubes around a place.
  template <class Visit>
  void around(Vec place, Visit visit) const {
    const std::uint64_t corner = key_of(place) - pack(1, 1, 1);
    for (int i = 0; i < 27; ++i) {
      const int cube = slots_[find(corner + pack(i % 3, i / 3 % 3, i / 9))].cube;
      if (cube < 0) continue;
      for (const Vec point : (*this)[cube]) visit(point);
    }
  }

 private:
  struct Slot {
    std::uint64_t key = 0;
    int cube = -1;
  };

  static std::uint64_t pack(std::uint64_t x, std::uint64_t y, std::uint64_t z) {
    return (x << 42) + (y << 21) + z;
  }
  std::uint64_t key_of(Vec p) const {
    const auto index = [&](float v) { return std::int64_t(double(v * per_mm_) + (1 << 20)); };
    return pack(index(p.x), index(p.y), index(p.z));
  }
  std::size_t find(std::uint64_t key) const {
    const std::size_t mask = slots_.size() - 1;
    std::size_t at = (key * 0x9e3779b97f4a7c15u) >> (64 - std::countr_zero(slots_.size()));
    while (slots_[at].cube >= 0 && slots_[at].key != key) at = (at + 1) & mask;
    return at;
  }

  float per_mm_;
  std::vector<Slot> slots_;
  std::vector<int> starts_;
  Points sorted_;
};

// The axis of least spread of a covariance with these rows. It is the adjugate's dominant axis.
Vec thinnest_axis(Vec a, Vec b, Vec c) {
  const Vec rows[] = {cross(b, c), cross(c, a), cross(a, b)};
  Vec axis = rows[0];
  for (const Vec row : rows) axis = dot(row, row) > dot(axis, axis) ? row : axis;
  // Scaled to a trace of one, its powers neither overflow nor vanish.
  const float scale = 1 / (rows[0].x + rows[1].y + rows[2].z + 1e-20f);
  for (int i = 0; i < 3; ++i) {
    axis = axis * scale;
    axis = {dot(rows[0], axis), dot(rows[1], axis), dot(rows[2], axis)};
  }
  return unit(axis * scale);
}

}  // namespace

Points thin(const Points& points, float cube) {
  const Cubes cubes(points, cube);
  Points means(cubes.count());
  for (int i = 0; i < cubes.count(); ++i) {
    means[i] = std::accumulate(cubes[i].begin(), cubes[i].end(), Vec{}) * (1.0f / cubes[i].size());
  }
  return means;
}

std::vector<Patch> patches(const Points& cloud, float radius) {
  const Cubes cubes(cloud, radius);
  std::vector<Patch> all;
  std::vector<Lanes> xs, ys, zs;
  for (int cube = 0; cube < cubes.count(); ++cube) {
    // The points of one cube have the same candidates for neighbours.
    xs.clear(), ys.clear(), zs.clear();
    int listed = 0;
    cubes.around(cubes[cube].front(), [&](Vec point) {
      const int lane = listed++ % kLanes;
      if (lane == 0) xs.push_back(Lanes{} + 1e9f), ys.emplace_back(), zs.emplace_back();
      xs.back()[lane] = point.x, ys.back()[lane] = point.y, zs.back()[lane] = point.z;
    });
    for (const Vec place : cubes[cube]) {
      Lanes n{}, sx{}, sy{}, sz{}, xx{}, xy{}, xz{}, yy{}, yz{}, zz{};
      for (std::size_t i = 0; i < xs.size(); ++i) {
        Lanes x = xs[i] - place.x, y = ys[i] - place.y, z = zs[i] - place.z;
        const Lanes inside = x * x + y * y + z * z <= radius * radius ? Lanes{} + 1 : Lanes{};
        x *= inside, y *= inside, z *= inside;
        n += inside, sx += x, sy += y, sz += z;
        xx += x * x, xy += x * y, xz += x * z, yy += y * y, yz += y * z, zz += z * z;
      }
      const auto average = [share = 1 / total(n)](Lanes x, Lanes y, Lanes z) {
        return Vec{total(x), total(y), total(z)} * share;
      };
      const Vec mean = average(sx, sy, sz);
      const Vec normal =
          thinnest_axis(average(xx, xy, xz) - mean * mean.x, average(xy, yy, yz) - mean * mean.y,
                        average(xz, yz, zz) - mean * mean.z);
      all.push_back({place, normal, mean * -1, int(total(n))});
    }
  }
  return all;
}

}  // namespace hybridcc::geometry
