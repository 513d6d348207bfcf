#include "geometry/spline.hpp"

namespace hybridcc::geometry {
namespace {

// The four nodes along one axis that shape the surface at a place, and their shares.
struct Span {
  explicit Span(float place) : first(int(place) - 1) {
    const float t = place - int(place), s = 1 - t;
    value = {s * s * s / 6, (3 * t * t * t - 6 * t * t + 4) / 6,
             (3 * s * s * s - 6 * s * s + 4) / 6, t * t * t / 6};
    slope = {-s * s / 2, 1.5f * t * t - 2 * t, 2 * s - 1.5f * s * s, t * t / 2};
  }
  int first;
  std::array<float, 4> value, slope;
};

// Without fused multiplies, the wider copy of a loop gives the same bits.
#if defined(__x86_64__) && defined(__GLIBC__)
#define ALSO_FOR_AVX2 __attribute__((target_clones("avx2", "default")))
#else
#define ALSO_FOR_AVX2
#endif

// Normal equations whose matrix is banded. Row i holds the entries (i, i) to (i, i + band),
// and then zeros.
class BandedSystem {
 public:
  BandedSystem(int size, int band)
      : band_(band), upper_(size, round_up(band + 12, 8)), right_(size + band + 8) {}

  // Adds the equation Σ shares · unknowns = target. The unknowns must be in rising order.
  template <std::size_t N>
  void add(const std::array<int, N>& unknowns, const std::array<float, N>& shares, float target,
           float weight) {
    for (std::size_t a = 0; a < N; ++a) {
      const float scaled = weight * shares[a];
      float* row = upper_[unknowns[a]];
      for (std::size_t b = a; b < N; ++b) row[unknowns[b] - unknowns[a]] += scaled * shares[b];
      right_[unknowns[a]] += scaled * target;
    }
  }

  // Symmetric elimination. It is here, and not LAPACK's, because it runs on many threads at once.
  ALSO_FOR_AVX2 std::vector<float> solve() {
    const int size = int(upper_.rows);
    std::vector<float> inverse(size);
    for (int i = 0; i < size; ++i) {
      // Row i takes the finished rows above it four at a time, which saves loads and stores.
      float* row = upper_[i];
      for (int distance = 1; distance <= std::min(i, band_); distance += 4) {
        const float* from[4];
        float factor[4];
        for (int k = 0; k < 4; ++k) {
          const int above = std::max(i - distance - k, 0);
          from[k] = upper_[above] + distance + k;
          factor[k] = distance + k <= i ? *from[k] * inverse[above] : 0;
          right_[i] -= factor[k] * right_[above];
        }
        const int count = int(round_up(band_ - distance + 1, 8));
#pragma omp simd
        for (int j = 0; j < count; ++j) {
          row[j] -= (factor[0] * from[0][j] + factor[1] * from[1][j]) +
                    (factor[2] * from[2][j] + factor[3] * from[3][j]);
        }
      }
      inverse[i] = 1 / row[0];
    }
    for (int i = size - 1; i >= 0; --i) {
      float rest = right_[i];
      float parts[8] = {};
      for (int k = 1; k <= band_; k += 8) {
        for (int j = 0; j < 8; ++j) parts[j] += upper_[i][k + j] * right_[i + k + j];
      }
      for (const float part : parts) rest -= part;
      right_[i] = rest / upper_[i][0];
    }
    return {right_.begin(), right_.begin() + size};
  }

 private:
  int band_;
  Matrix<float> upper_;
  std::vector<float> right_;
};

}  // namespace

Spline::Value Spline::at(Vec p) const {
  const Span across(lattice.column(p.x)), up(lattice.row(p.y));
  Value v{};
  for (int i = 0; i < 4; ++i) {
    const float* row = &nodes[(up.first + i) * lattice.cols + across.first];
    float height = 0, slope = 0;
    for (int j = 0; j < 4; ++j)
      height += across.value[j] * row[j], slope += across.slope[j] * row[j];
    v.height += up.value[i] * height;
    v.slope_x += up.value[i] * slope / lattice.step;
    v.slope_y += up.slope[i] * height / lattice.step;
  }
  return v;
}

std::vector<float> Spline::heights() const {
  std::vector<float> all(nodes.size());
  constexpr float kShares[] = {1.0f / 6, 4.0f / 6, 1.0f / 6};
  for (int node = 0; node < lattice.size(); ++node) {
    for (int k = 0; k < 9; ++k) {
      const int i = std::clamp(node / lattice.cols + k / 3 - 1, 0, lattice.rows - 1);
      const int j = std::clamp(node % lattice.cols + k % 3 - 1, 0, lattice.cols - 1);
      all[node] += kShares[k / 3] * kShares[k % 3] * nodes[i * lattice.cols + j];
    }
  }
  return all;
}

Spline Spline::bent_to(const std::vector<Weighted>& points, float stiffness) const {
  const int cols = lattice.cols;
  BandedSystem system(lattice.size(), 3 * cols + 3);
  for (const auto& [p, weight] : points) {
    if (weight <= 0) continue;
    const Span across(lattice.column(p.x)), up(lattice.row(p.y));
    std::array<int, 16> unknowns;
    std::array<float, 16> shares;
    for (int k = 0; k < 16; ++k) {
      unknowns[k] = (up.first + k / 4) * cols + across.first + k % 4;
      shares[k] = up.value[k / 4] * across.value[k % 4];
    }
    system.add(unknowns, shares, p.z - at(p).height, weight);
  }
  // A little tension keeps slopes from running on for ever where there are no points.
  const float tension = 0.03f * stiffness;
  for (int n = 0; n < lattice.size(); ++n) {
    const int right = cols - 1 - n % cols, above = lattice.rows - 1 - n / cols;
    if (right > 1) system.add<3>({n, n + 1, n + 2}, {1, -2, 1}, 0, stiffness);
    if (above > 1) system.add<3>({n, n + cols, n + 2 * cols}, {1, -2, 1}, 0, stiffness);
    if (right && above) {
      system.add<4>({n, n + 1, n + cols, n + cols + 1}, {1, -1, -1, 1}, 0, 2 * stiffness);
    }
    if (right) system.add<2>({n, n + 1}, {1, -1}, 0, tension);
    if (above) system.add<2>({n, n + cols}, {1, -1}, 0, tension);
    system.add<1>({n}, {1}, 0, 1e-4f * stiffness);
  }
  Spline bent{lattice, system.solve()};
  for (int n = 0; n < lattice.size(); ++n) bent.nodes[n] += nodes[n];
  return bent;
}

}  // namespace hybridcc::geometry
