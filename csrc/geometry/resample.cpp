#include "geometry/resample.hpp"

#include <algorithm>

namespace hybridcc::geometry {
namespace {

using Field = std::vector<float>;
using Samples = std::vector<Weighted>;

// How much the other half of the face counts in a hole.
constexpr float kMirrorShare = 0.3f;

// Binomial smoothing, whose deviation is sqrt(passes / 2) nodes.
Field blurred(const Lattice& lattice, Field field, int passes) {
  Field across(field.size());
  const int cols = lattice.cols;
  for (int pass = 0; pass < passes; ++pass) {
    for (int i = 0; i < lattice.rows; ++i) {
      const float* row = &field[i * cols];
      for (int j = 0; j < cols; ++j) {
        across[i * cols + j] =
            row[std::max(j - 1, 0)] + 2 * row[j] + row[std::min(j + 1, cols - 1)];
      }
    }
    for (int i = 0; i < lattice.rows; ++i) {
      const int below = std::max(i - 1, 0) * cols, above = std::min(i + 1, lattice.rows - 1) * cols;
      for (int j = 0; j < cols; ++j) {
        field[i * cols + j] =
            (across[below + j] + 2 * across[i * cols + j] + across[above + j]) / 16;
      }
    }
  }
  return field;
}

Field density(const Lattice& lattice, const Samples& samples, int passes) {
  Field counts(lattice.size());
  for (const auto& s : samples) counts[lattice.nearest(s.point)] += s.weight;
  return blurred(lattice, counts, passes);
}

// The distance from a surface, across it rather than along z.
float miss(const Spline& surface, Vec p) {
  const auto v = surface.at(p);
  return (p.z - v.height) / std::sqrt(1 + v.slope_x * v.slope_x + v.slope_y * v.slope_y);
}

// Weighs the points by whether they belong to the smooth sheet that is nearest to the template.
// That drops spikes, the back of the head, and hair or hands in front of the face.
void find_sheet(Samples& samples, const Spline& generic) {
  const Lattice& lattice = generic.lattice;
  Field misses;
  for (auto& s : samples) {
    misses.push_back(miss(generic, s.point));
    s.weight = tukey(misses.back(), 18);
  }
  for (const float limit : {10.0f, 7.0f}) {
    Samples scaled = samples;
    for (std::size_t i = 0; i < samples.size(); ++i) scaled[i].weight *= misses[i];
    const Field sum = density(lattice, scaled, 6), weight = density(lattice, samples, 6);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      const int node = lattice.nearest(samples[i].point);
      samples[i].weight = tukey(misses[i] - sum[node] / (weight[node] + 1e-3f), limit);
    }
  }
}

// Whether the back of the head is there too, so that the scan is not one view.
bool is_closed(const Points& points, const Pose& pose) {
  return std::ranges::count_if(points, [&](Vec p) {
           const Vec q = pose(p);
           return std::abs(q.x) < 30 && std::abs(q.y - 30) < 40 && -270 < q.z && q.z < -150;
         }) > 10;
}

// A model of a whole head may have nostrils, eyeballs and a mouth behind its skin. Above the brows
// the foremost layer could be hair, and is not preferred.
Points without_inner_surfaces(const Points& points, const Pose& pose, const Spline& generic) {
  const Lattice& lattice = generic.lattice;
  Field foremost(lattice.size(), -99);
  for (const Vec p : points) {
    const Vec q = pose(p);
    if (q.y > 45 || miss(generic, q) > 14) continue;
    for (int i = 0; i < 9; ++i) {
      float& ahead = foremost[lattice.nearest(q) + (i / 3 - 1) * lattice.cols + i % 3 - 1];
      ahead = std::max(ahead, miss(generic, q));
    }
  }
  Points outer;
  for (const Vec p : points) {
    if (miss(generic, pose(p)) > foremost[lattice.nearest(pose(p))] - 5) outer.push_back(p);
  }
  return outer;
}

// Like Spline::bent_to, but the bend has nodes twice as far apart, which is a sixteenth the work.
Spline roughly_bent(Spline surface, Samples samples, float stiffness) {
  const Lattice& fine = surface.lattice;
  const Lattice coarse{fine.rows / 2 + 4, (fine.cols / 2 + 4) | 1, fine.bottom - 2.5f * fine.step,
                       2 * fine.step};
  for (auto& s : samples) s.point.z -= surface.at(s.point).height;
  const Spline bend = Spline{coarse, Field(coarse.size())}.bent_to(samples, stiffness / 4);
  for (int node = 0; node < fine.size(); ++node) {
    surface.nodes[node] += bend.at(fine.place(node)).height;
  }
  return surface;
}

// Turns and shifts the pose until the points' mirror images lie on the surface.
Pose symmetrised(const Pose& pose, const Samples& samples, const Spline& surface,
                 const Field& support) {
  const Lattice& lattice = surface.lattice;
  float yaw = 0, roll = 0, shift = 0;  // The plane is x + roll · y + yaw · z = shift.
  for (const float limit : {6.0f, 4.0f, 3.0f, 3.0f, 3.0f}) {
    const Vec n = unit({1, roll, yaw});
    LeastSquares<3> fit;
    for (const auto& [p, weight] : samples) {
      const float side = dot(n, p) - shift;
      const Vec image = p - n * (2 * side);
      if (weight <= 0 || !lattice.covers(image)) continue;
      const auto v = surface.at(image);
      const Vec up = unit({-v.slope_x, -v.slope_y, 1});
      const float gap = (image.z - v.height) * up.z, lean = dot(up, n);
      const float seen = std::clamp(2 * support[lattice.nearest(image)] - 0.7f, 0.0f, 1.0f);
      fit.add({-2 * (p.z * lean + side * up.z), -2 * (p.y * lean + side * up.y), 2 * lean}, gap,
              weight * seen * tukey(gap, limit));
    }
    // The damping leaves the template's answer standing when only one side was scanned.
    const auto step = fit.solve({3e4f, 3e4f, 10});
    yaw += step[0], roll += step[1], shift += step[2];
  }
  return pose.then({0, yaw, -roll}, {-shift, 0, 0});
}

}  // namespace

Resampled resample(const Points& points, Pose pose, const Spline& generic, const Field& trust,
                   float stiffness) {
  const Lattice& lattice = generic.lattice;
  const auto usable = [&](Vec q) { return lattice.covers(q) && trust[lattice.nearest(q)] > 0; };
  Points kept;
  for (const Vec p : points) {
    const Vec q = pose(p);
    if (usable(q) && std::abs(miss(generic, q)) <= 25) kept.push_back(p);
  }
  if (is_closed(points, pose)) kept = without_inner_surfaces(kept, pose, generic);
  Samples samples;
  for (const Vec p : kept) samples.push_back({pose(p), 1});
  find_sheet(samples, generic);

  // Weighing points by their area makes a sparse scan as smooth as a dense one, and no smoother.
  const Field crowding = density(lattice, samples, 8);
  const auto area = [&](Vec q) { return 1 / std::max(crowding[lattice.nearest(q)], 0.12f); };
  const auto trusted = [&](Samples all) {
    for (auto& s : all) s.weight *= trust[lattice.nearest(s.point)];
    return all;
  };
  for (auto& s : samples) s.weight *= area(s.point);
  const Spline rough = roughly_bent(generic, trusted(samples), stiffness);
  const Pose centred = symmetrised(pose, trusted(samples), rough, density(lattice, samples, 2));

  samples.clear();
  for (const Vec p : kept) {
    if (usable(centred(p)))
      samples.push_back({centred(p), area(pose(p)) * tukey(miss(rough, pose(p)), 5)});
  }
  const Field support = density(lattice, samples, 2);
  Samples both = trusted(samples);
  for (const auto& [q, weight] : trusted(samples)) {
    const Vec image{-q.x, q.y, q.z};
    if (!lattice.covers(image)) continue;
    both.push_back({image, kMirrorShare * weight * tukey(support[lattice.nearest(image)], 0.7f)});
  }
  return {centred, generic.bent_to(both, stiffness).heights(), support};
}

}  // namespace hybridcc::geometry
