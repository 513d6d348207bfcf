#include "geometry/spline.hpp"

#include <cstring>

namespace hybridcc::geometry {
namespace {

// The four nodes along one axis that shape the surface at a place, and their shares.
struct Span {
  explicit Span(float place) : first(int(place) - 1) {
    const float t = place - int(place), s = 1 - t;
    const Lanes u{s, t, s, t};
    constexpr Lanes cubic{1.0f / 6, 0.5f, 0.5f, 1.0f / 6}, square{0, -1, -1, 0};
    value = (cubic * u + square) * u * u + Lanes{0, 2.0f / 3, 2.0f / 3, 0};
    slope = (3 * cubic * u + 2 * square) * u * Lanes{-1, 1, -1, 1};
  }
  int first;
  Lanes value, slope;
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

  // The same for the 16 nodes of a patch, in a lattice that is `cols` wide.
  void add(const Span& across, const Span& up, int cols, float target, float weight) {
    const Lanes x = across.value;
    // On a node's own line, only the entries from the diagonal on are stored.
    const Lanes onwards[] = {x, {x[1], x[2], x[3], 0}, {x[2], x[3], 0, 0}, {x[3], 0, 0, 0}};
    for (int i = 0; i < 4; ++i) {
      for (int j = 0; j < 4; ++j) {
        const int node = (up.first + i) * cols + across.first + j;
        const float scaled = weight * up.value[i] * x[j];
        right_[node] += scaled * target;
        for (int k = i; k < 4; ++k) {
          float* entries = upper_[node] + (k > i ? (k - i) * cols - j : 0);
          const Lanes sum = load(entries) + scaled * up.value[k] * (k > i ? x : onwards[j]);
          std::memcpy(entries, &sum, sizeof sum);
        }
      }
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
  Lanes heights{}, rises{};
  for (int i = 0; i < 4; ++i) {
    const Lanes row = load(&nodes[(up.first + i) * lattice.cols + across.first]);
    heights += up.value[i] * row, rises += up.slope[i] * row;
  }
  return {total(heights * across.value), total(heights * across.slope) / lattice.step,
          total(rises * across.value) / lattice.step};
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
    system.add(across, up, cols, p.z - at(p).height, weight);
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
