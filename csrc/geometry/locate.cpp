#include "geometry/locate.hpp"

#include <algorithm>
#include <numbers>
#include <numeric>

#include "geometry/cloud.hpp"

namespace hybridcc::geometry {
namespace {

constexpr float kCoarse = 5, kNormalRadius = 11, kNoseRadius = 32;
constexpr float kNearNose = 32, kFaceRadius = 85;
constexpr int kRolls = 10;

// A point that stands for `share` points of the coarse cloud.
struct Surfel {
  Vec point, normal;
  float share = 1;
};
using Surfels = std::vector<Surfel>;

struct Guess {
  Pose pose;
  float score = 0;
};

// About `most` surfels of a face whose nose is here, half of them on and around the nose.
Surfels sample_face(const Surfels& all, Vec nose, std::size_t most) {
  Surfels rings[2], chosen;
  for (const Surfel& s : all) {
    const float squared = dot(s.point - nose, s.point - nose);
    if (squared < kFaceRadius * kFaceRadius) rings[squared > kNearNose * kNearNose].push_back(s);
  }
  for (const Surfels& ring : rings) {
    const std::size_t count = std::min(ring.size(), most / 2);
    for (std::size_t i = 0; i < count; ++i) {
      chosen.push_back(ring[i * ring.size() / count]);
      chosen.back().share = float(ring.size()) / count;
    }
  }
  return chosen;
}

// Calls visit(surfel, its posed point, the template's nearest sample) for those near the template.
// Looking up a batch first, without branches, lets the processor wait for many lookups at once.
template <class Visit>
void each_match(const Template& face, const Surfels& surfels, const Pose& pose, Visit visit) {
  constexpr std::size_t kBatch = 128;
  for (std::size_t first = 0; first < surfels.size(); first += kBatch) {
    const Surfel* batch = &surfels[first];
    const int size = int(std::min(kBatch, surfels.size() - first));
    float x[kBatch], y[kBatch], z[kBatch];
    int voxels[kBatch], kept[kBatch], samples[kBatch], count = 0;
    for (int i = 0; i < size; ++i) {
      const Vec q = pose(batch[i].point);
      x[i] = q.x, y[i] = q.y, z[i] = q.z;
    }
#pragma omp simd
    for (int i = 0; i < size; ++i) voxels[i] = face.voxel_of(x[i], y[i], z[i]);
    for (int i = 0; i < size; ++i) {
      kept[count] = i;
      samples[count] = face.nearest[voxels[i]];
      count += samples[count] >= 0;
    }
    for (int k = 0; k < count; ++k) {
      const int i = kept[k];
      visit(batch[i], Vec{x[i], y[i], z[i]}, face.samples[samples[k]]);
    }
  }
}

// One step of point-to-plane ICP, which ignores points farther than `reach` from the template.
Pose improve(const Template& face, const Surfels& surfels, const Pose& pose, float reach,
             float Template::Sample::* weight) {
  LeastSquares<6> fit;
  each_match(face, surfels, pose, [&](const Surfel& s, Vec q, const Template::Sample& match) {
    const Vec n = match.normal, lever = cross(q, n);
    const float gap = dot(q - match.point, n);
    fit.add({lever.x, lever.y, lever.z, n.x, n.y, n.z}, gap,
            s.share * match.*weight * tukey(gap, reach));
  });
  const auto step = fit.solve({1000, 1000, 1000, 1, 1, 1});
  return pose.then({step[0], step[1], step[2]}, {step[3], step[4], step[5]});
}

// Points that lie on the template and lean as it does count for the pose; other near ones against.
float score(const Template& face, const Surfels& surfels, const Pose& pose) {
  float total = 0;
  each_match(face, surfels, pose, [&](const Surfel& s, Vec q, const Template::Sample& match) {
    const float lean = length(cross(pose.turn(s.normal), match.normal));
    const float agreement = tukey(dot(q - match.point, match.normal), 8) * tukey(lean, 0.8f);
    total += s.share * match.telling * (agreement - 0.3f);
  });
  return total;
}

Guess settle(const Template& face, const Surfels& surfels, Pose pose,
             std::initializer_list<float> reaches) {
  for (const float reach : reaches) {
    pose = improve(face, surfels, pose, reach, &Template::Sample::telling);
  }
  return {pose, score(face, surfels, pose)};
}

// Of guesses that are nearly the same, only the best is kept.
void keep_best(std::vector<Guess>& guesses, std::size_t count) {
  std::ranges::stable_sort(guesses, std::greater{}, &Guess::score);
  std::vector<Guess> kept;
  for (const Guess& guess : guesses) {
    const auto alike = [&a = guess.pose](const Guess& other) {
      const Pose& b = other.pose;
      return length(a.origin - b.origin) < 12 && dot(a.y, b.y) > 0.95f && dot(a.z, b.z) > 0.95f;
    };
    if (kept.size() < count && std::ranges::none_of(kept, alike)) kept.push_back(guess);
  }
  guesses = kept;
}

// The most pointed places, at least 15 mm apart, each as a point and the way that it points.
Surfels likely_noses(const Points& cloud, std::size_t most) {
  const auto shapes = patches(thin(cloud, 8), kNoseRadius);
  std::vector<float> heights;
  for (const Patch& p : shapes) {
    // An edge bulges too, but along the surface. A small island has too few neighbours.
    const float height = std::abs(dot(p.bulge, p.normal)), along = length(cross(p.bulge, p.normal));
    heights.push_back(height / (1 + along * along / 64) * std::min(1.0f, p.count / 45.0f));
  }
  std::vector<int> order(shapes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater{}, [&](int i) { return heights[i]; });
  Surfels noses;
  for (const int i : order) {
    if (noses.size() == most || heights[i] < 0.3f) break;
    const Vec place = shapes[i].point;
    const auto close = [&](const Surfel& nose) { return length(nose.point - place) < 15; };
    if (std::ranges::none_of(noses, close)) noses.push_back({place, unit(shapes[i].bulge)});
  }
  return noses;
}

}  // namespace

std::vector<Pose> candidates(const Template& face, const Points& points, int noses, int most) {
  // Spikes and dust have too few neighbours to be part of a surface.
  Points cloud;
  Surfels surfels;
  for (const Patch& patch : patches(thin(points, kCoarse), kNormalRadius)) {
    if (patch.count < 5) continue;
    cloud.push_back(patch.point);
    surfels.push_back({patch.point, patch.normal});
  }

  // Many rough guesses on few points, and then the best of them on more.
  std::vector<Guess> guesses;
  for (const Surfel& nose : likely_noses(cloud, noses)) {
    const Surfels few = sample_face(surfels, nose.point, 90);
    const Vec ahead = nose.normal;
    const Vec side = unit(cross(ahead, std::abs(ahead.x) < 0.7f ? Vec{1, 0, 0} : Vec{0, 1, 0}));
    for (int roll = 0; roll < kRolls; ++roll) {
      const float angle = 2 * std::numbers::pi_v<float> * roll / kRolls;
      const Vec x = side * std::cos(angle) + cross(ahead, side) * std::sin(angle);
      guesses.push_back(
          settle(face, few, {x, cross(ahead, x), ahead, nose.point}, {30, 22, 15, 12}));
    }
  }
  keep_best(guesses, 2 * most);
  for (Guess& guess : guesses) {
    guess = settle(face, sample_face(surfels, guess.pose.origin, 360), guess.pose, {16, 12, 10});
  }
  keep_best(guesses, most);
  std::vector<Pose> poses;
  for (const Guess& guess : guesses) poses.push_back(guess.pose);
  return poses;
}

Pose refine(const Template& face, const Points& points, Pose pose) {
  Points upper;
  for (const Vec point : points) {
    const Vec q = pose(point);
    const int match = face.nearest[face.voxel_of(q.x, q.y, q.z)];
    if (match >= 0 && face.samples[match].rigid > 0.01f) upper.push_back(point);
  }
  Surfels fine;
  for (const Vec point : thin(upper, 3)) fine.push_back({point, {}});
  for (int i = 0; i < 8; ++i) pose = improve(face, fine, pose, 12, &Template::Sample::rigid);
  return pose;
}

}  // namespace hybridcc::geometry
