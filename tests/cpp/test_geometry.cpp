#include "geometry/cloud.hpp"
#include "geometry/locate.hpp"
#include "geometry/resample.hpp"
#include "support.hpp"

using namespace hybridcc::geometry;
using hybridcc::test::near;

namespace {

// A hill with a nose and two dents, symmetric in x but not in y.
float height(float x, float y) {
  const auto bump = [&](float at_x, float at_y, float size) {
    return std::exp(-((x - at_x) * (x - at_x) + (y - at_y) * (y - at_y)) / (2 * size * size));
  };
  return -22 - x * x / 120 - y * y / 500 + 22 * bump(0, 0, 10) -
         9 * (bump(-25, 30, 9) + bump(25, 30, 9));
}

Points sheet(float spacing) {
  Points points;
  for (float x = -50; x <= 50; x += spacing) {
    for (float y = -50; y <= 60; y += spacing) points.push_back({x, y, height(x, y)});
  }
  return points;
}

Points moved(Points points, const Pose& pose) {
  for (Vec& p : points) p = pose.origin + pose.x * p.x + pose.y * p.y + pose.z * p.z;
  return points;
}

const Lattice kLattice{35, 31, -45, 3};

void test_thinning_and_normals() {
  const Points merged = thin({{-1, 1, 1}, {-3, 1, 1}, {1, 1, 1}}, 4);
  CHECK(merged.size() == 2 && merged[0].x == -2);
  Points plane = sheet(2);
  for (Vec& p : plane) p.z = 0.75f * p.x;
  plane.push_back({0, 0, 500});
  auto found = patches(plane, 9);
  std::ranges::sort(found, {}, [](const Patch& p) { return length(p.point); });
  CHECK(near(std::abs(dot(found[0].normal, {-0.6f, 0, 0.8f})), 1, 1e-4));
  CHECK(length(found[0].bulge) < 0.01f && found.back().count == 1);
}

Spline fitted() {
  std::vector<Weighted> samples;
  for (const Vec p : sheet(1.1f)) {
    if (kLattice.covers(p)) samples.push_back({p, 1});
  }
  return Spline{kLattice, std::vector<float>(kLattice.size())}.bent_to(samples, 0.01f);
}

void test_spline_follows_heights_and_slopes() {
  const Spline spline = fitted();
  for (const Vec p : sheet(7.3f)) {
    if (std::max(std::abs(p.x), std::abs(p.y)) > 36) continue;
    const auto v = spline.at(p);
    CHECK(near(v.height, p.z, 0.02));
    CHECK(near(v.slope_x, height(p.x + 0.5f, p.y) - height(p.x - 0.5f, p.y), 0.01));
    CHECK(near(v.slope_y, height(p.x, p.y + 0.5f) - height(p.x, p.y - 0.5f), 0.01));
  }
}

void test_resampling_finds_the_symmetry_plane() {
  const Pose truth = Pose{}.then({0, 0.04f, -0.05f}, {1.5f, 0, 0});
  const std::vector<float> trust(kLattice.size(), 1);
  const Resampled face = resample(moved(sheet(1.7f), truth), {}, fitted(), trust, 0.1f);
  CHECK(length(face.pose.x - truth.x) < 0.01f);
  CHECK(near(face.pose(truth.origin).x, 0, 0.15));
  CHECK(resample({}, {}, fitted(), trust, 0.1f).depth == fitted().heights());
}

void test_locating_from_any_pose() {
  Template face{{}, {}, {30, 33, 20}, {-60, -60, -60}, 4};
  for (const Vec p : sheet(3)) {
    const Vec normal{height(p.x - 0.5f, p.y) - height(p.x + 0.5f, p.y),
                     height(p.x, p.y - 0.5f) - height(p.x, p.y + 0.5f), 1};
    face.samples.push_back({p, unit(normal), 1, 1});
  }
  for (int i = 0; i < 30 * 33 * 20; ++i) {
    const Vec at = face.corner + Vec{i / 660 + 0.5f, i / 20 % 33 + 0.5f, i % 20 + 0.5f} * 4;
    const auto gap = [&](const Template::Sample& s) { return length(s.point - at); };
    face.nearest.push_back(std::ranges::min_element(face.samples, {}, gap) - face.samples.begin());
  }
  face.nearest[0] = -1;
  const Pose truth = Pose{}.then({2, -1, 0}, {}).then({0, 1, 3}, {300, -200, 900});
  const Points scan = moved(sheet(1.7f), truth);
  const Pose found = refine(face, scan, candidates(face, scan, 8, 4).at(0));
  CHECK(length(found.origin - truth.origin) < 1 && length(found.y - truth.y) < 0.02f);
  CHECK(candidates(face, {}, 8, 4).empty());
}

}  // namespace

int main() {
  test_thinning_and_normals();
  test_spline_follows_heights_and_slopes();
  test_resampling_finds_the_symmetry_plane();
  test_locating_from_any_pose();
}
