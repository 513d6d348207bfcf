#include "geometry/occupancy.hpp"

namespace hybridcc::geometry {
namespace {

// Millimetres from `low` to `high` become cells. Those are finest at `middle`, and four times as
// wide at `reach` from it.
struct Axis {
  constexpr Axis(float low, float centre, float high, float distance, int cells)
      : middle(centre),
        reach(distance),
        first(squashed(low)),
        gain((cells - 1) / (squashed(high) - first)),
        last(float(cells - 1)) {}

  constexpr float squashed(float mm) const {
    return (mm - middle) / (std::max(mm - middle, middle - mm) + reach);
  }
  float place(float mm) const { return (squashed(mm) - first) * gain; }
  bool holds(float place) const { return (place >= 0) & (place < last); }
  float width(int cell) const {
    return reach / gain / std::pow(1 - std::abs(first + cell / gain), 2.0f);
  }

  float middle, reach, first, gain, last;
};

constexpr Axis kUp{-130, 10, 140, 120, kCells[0]}, kAcross{-110, 0, 110, 100, kCells[1]},
    kAhead{-170, -20, 40, 70, kCells[2]};

// For each cell, the inverse of the points that a sheet through it would have.
std::vector<float> inverse_capacities() {
  std::vector<float> all;
  for (int cell = 0; cell < kCellCount; ++cell) {
    const float volume = kUp.width(cell / kCells[2] / kCells[1]) *
                         kAcross.width(cell / kCells[2] % kCells[1]) *
                         kAhead.width(cell % kCells[2]);
    all.push_back(16 / std::pow(volume, 2.0f / 3));
  }
  return all;
}

}  // namespace

void occupancy(const Points& points, const Pose& pose, float* cells) {
  static const std::vector<float> gains = inverse_capacities();
  constexpr int kBatch = 128, kLine = kCells[2], kSheet = kCells[1] * kLine;
  std::fill_n(cells, kCellCount, 0.0f);
  for (std::size_t first = 0; first < points.size(); first += kBatch) {
    const int size = int(std::min<std::size_t>(kBatch, points.size() - first));
    float up[kBatch], across[kBatch], ahead[kBatch];
    for (int i = 0; i < size; ++i) {
      const Vec q = pose(points[first + i]);
      up[i] = q.y, across[i] = q.x, ahead[i] = q.z;
    }
#pragma omp simd
    for (int i = 0; i < size; ++i) {
      up[i] = kUp.place(up[i]), across[i] = kAcross.place(across[i]);
      ahead[i] = kAhead.place(ahead[i]);
    }
    for (int i = 0; i < size; ++i) {
      if (!(kUp.holds(up[i]) & kAcross.holds(across[i]) & kAhead.holds(ahead[i]))) continue;
      const int y = int(up[i]), x = int(across[i]), z = int(ahead[i]);
      const float dy = up[i] - y, dx = across[i] - x, dz = ahead[i] - z;
      const auto add = [&](int offset, float share) {
        float* pair = cells + y * kSheet + x * kLine + z + offset;
        pair[0] += share * (1 - dz), pair[1] += share * dz;
      };
      add(0, (1 - dy) * (1 - dx)), add(kLine, (1 - dy) * dx);
      add(kSheet, dy * (1 - dx)), add(kSheet + kLine, dy * dx);
    }
  }
  for (int i = 0; i < kCellCount; ++i) cells[i] = cells[i] * gains[i] / (cells[i] * gains[i] + 1);
}

}  // namespace hybridcc::geometry
