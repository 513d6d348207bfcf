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
  for (int i = 0; i < 3; ++i) {
    axis = unit(axis);
    axis = {dot(rows[0], axis), dot(rows[1], axis), dot(rows[2], axis)};
  }
  return unit(axis);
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

std::vector<Patch> patches(const Points& cloud, const Points& places, float radius) {
  const Cubes cubes(cloud, radius);
  std::vector<Patch> all;
  Points near(cloud.size() + 1);
  for (const Vec place : places) {
    Vec sum, a, b, c;
    int count = 0;
    // Half of the visited points are too far, at random, so a branch on that would often miss.
    cubes.around(place, [&](Vec point) {
      const Vec d = near[count] = point - place;
      count += dot(d, d) <= radius * radius;
    });
    for (const Vec d : std::span(near).first(count)) {
      sum = sum + d, a = a + d * d.x, b = b + d * d.y, c = c + d * d.z;
    }
    const float share = count ? 1.0f / count : 0;
    const Vec mean = sum * share;
    all.push_back({thinnest_axis(a * share - mean * mean.x, b * share - mean * mean.y,
                                 c * share - mean * mean.z),
                   mean * -1, count});
  }
  return all;
}

}  // namespace hybridcc::geometry
