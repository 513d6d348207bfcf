// Points, rigid motions, and the least-squares step that improves one. Lengths are millimetres.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace hybridcc::geometry {

struct Vec {
  float x = 0, y = 0, z = 0;

  Vec operator+(Vec o) const { return {x + o.x, y + o.y, z + o.z}; }
  Vec operator-(Vec o) const { return {x - o.x, y - o.y, z - o.z}; }
  Vec operator*(float k) const { return {x * k, y * k, z * k}; }
};

using Points = std::vector<Vec>;

// Four values at once, which every processor has registers for.
constexpr int kLanes = 4;
using Lanes = float __attribute__((vector_size(4 * kLanes)));
inline Lanes load(const float* x) { return Lanes{x[0], x[1], x[2], x[3]}; }
inline float total(Lanes x) { return (x[0] + x[1]) + (x[2] + x[3]); }

inline float dot(Vec a, Vec b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
inline float length(Vec a) { return std::sqrt(dot(a, a)); }
inline Vec unit(Vec a) { return a * (1 / (length(a) + 1e-20f)); }
inline Vec cross(Vec a, Vec b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

// Tukey's weight: near 1 for a small residual, and 0 from `limit` on.
inline float tukey(float residual, float limit) {
  const float inside = 1 - residual * residual * (1 / (limit * limit));
  return inside * (inside + std::abs(inside)) / 2;  // A branch here would often be mispredicted.
}

// Takes a scan's points into the face's frame, whose axes in the scan are x, y and z.
struct Pose {
  Vec x{1, 0, 0}, y{0, 1, 0}, z{0, 0, 1}, origin;

  Vec turn(Vec v) const { return {dot(x, v), dot(y, v), dot(z, v)}; }
  Vec operator()(Vec p) const { return turn(p - origin); }

  // The pose that also takes each posed point q to about q + spin × q + shift.
  Pose then(Vec spin, Vec shift) const {
    Pose next;
    next.z = unit(z + y * spin.x - x * spin.y);
    next.x = unit(cross(y + x * spin.z - z * spin.x, next.z));
    next.y = cross(next.z, next.x);
    next.origin = origin - (next.x * shift.x + next.y * shift.y + next.z * shift.z);
    return next;
  }
};

// Minimises Σ weight · (slopes · step + residual)², plus a damping of each unknown.
template <int N>
class LeastSquares {
 public:
  using Row = std::array<float, N>;

  void add(const Row& slopes, float residual, float weight) {
    for (int i = 0; i < N; ++i) waiting_[i][count_] = slopes[i];
    waiting_[N][count_] = -residual;
    weights_[count_] = weight;
    if (++count_ == kBatch) absorb();
  }

  Row solve(const Row& damping) {
    absorb();
    for (int i = 0; i < N; ++i) system_[i][i] += damping[i];
    for (int pivot = 0; pivot < N; ++pivot) {
      for (int i = 0; i < N; ++i) {
        if (i == pivot) continue;
        const float factor = system_[i][pivot] / system_[pivot][pivot];
        for (int j = pivot; j <= N; ++j) system_[i][j] -= factor * system_[pivot][j];
      }
    }
    Row step;
    for (int i = 0; i < N; ++i) step[i] = system_[i][N] / system_[i][i];
    return step;
  }

 private:
  // Equations wait in columns, so that a batch of them is summed in lanes.
  void absorb() {
    for (; count_ % kLanes != 0; ++count_) {
      weights_[count_] = 0;
      for (auto& column : waiting_) column[count_] = 0;
    }
#pragma GCC unroll 6
    for (int i = 0; i < N; ++i) {
      Lanes sums[N + 1] = {};
      for (int k = 0; k < count_; k += kLanes) {
        const Lanes scaled = load(weights_ + k) * load(waiting_[i] + k);
#pragma GCC unroll 7
        for (int j = i; j <= N; ++j) sums[j] += scaled * load(waiting_[j] + k);
      }
      for (int j = i; j <= N; ++j) system_[i][j] += total(sums[j]);
      for (int j = 0; j < i; ++j) system_[i][j] = system_[j][i];
    }
    count_ = 0;
  }

  static constexpr int kBatch = 128;
  float waiting_[N + 1][kBatch], weights_[kBatch];
  int count_ = 0;
  float system_[N][N + 1] = {};
};

}  // namespace hybridcc::geometry
