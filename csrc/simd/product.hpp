// The register-blocked matrix product that every kernel is built on. Only for kernels.cpp.
#pragma once

#include "simd/vector.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

// Vectors across one tile: 6 × 4 sums fit 32 registers, and 6 × 2 fit 16.
#if SIMD_LANES == 16 || defined(__aarch64__)
constexpr int kWidestTile = 4;
#else
constexpr int kWidestTile = 2;
#endif

SIMD_INLINE Index offset(const Grid& grid, Index row, Index col) {
  return row * grid.row_step + Index(std::size_t(col) / kPanel) * grid.panel_step +
         (col & (kPanel - 1));
}

SIMD_INLINE float* at(const Grid& grid, Index row, Index col) {
  return grid.data + offset(grid, row, col);
}

// Leaves Rows × Vectors sums in `out`. Kept out of line so that it has all registers to itself.
template <int Rows, int Vectors>
__attribute__((noinline)) void tile(const Product& p, Index row, Index col, Floats* out) {
  Floats sums[Rows][Vectors] = {};
  const Index row_step = p.a.row_step, depth_step = p.a.depth_step, b_step = p.b.row_step;
  const Index panel_step = p.b.panel_step;
  const float* a = p.a.data + row * row_step;
  const float* b = at(p.b, 0, col);
  const auto step = [&]() __attribute__((always_inline)) {
    Floats right[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      right[v] = load(b + v * kLanes / kPanel * panel_step + v * kLanes % kPanel);
    }
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      const Floats left = splat(a[r * row_step]);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) sums[r][v] = fma(left, right[v], sums[r][v]);
    }
    a += depth_step;
    b += b_step;
  };

  Index remaining = p.depth;
  if (p.lookahead) {
    // One line in eight steps hides the latency of memory without filling the miss queue.
    const float* const* line = p.lookahead->next;
    for (; remaining >= 8 && line != p.lookahead->end; remaining -= 8) {
      __builtin_prefetch(*line++, 0, 2);
#pragma GCC unroll 1
      for (int i = 0; i < 8; ++i) step();
    }
    p.lookahead->next = line;
  }
#pragma GCC unroll 2
  for (; remaining > 0; --remaining) step();

#pragma GCC unroll 6
  for (int r = 0; r < Rows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) out[r * Vectors + v] = sums[r][v];
  }
}

template <int Vectors, class Finish>
SIMD_INLINE void tile_column(const Product& p, Index col, Finish& finish) {
  Floats sums[kStrip * Vectors];
  for (Index row = 0; row < p.rows; row += kStrip) {
    const Index rows = p.rows - row < kStrip ? p.rows - row : kStrip;
    switch (rows) {
      case 1:
        tile<1, Vectors>(p, row, col, sums);
        break;
      case 2:
        tile<2, Vectors>(p, row, col, sums);
        break;
      case 3:
        tile<3, Vectors>(p, row, col, sums);
        break;
      case 4:
        tile<4, Vectors>(p, row, col, sums);
        break;
      case 5:
        tile<5, Vectors>(p, row, col, sums);
        break;
      default:
        tile<6, Vectors>(p, row, col, sums);
    }
    for (Index r = 0; r < rows; ++r) {
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) finish(row + r, col + v * kLanes, sums[r * Vectors + v]);
    }
  }
}

// Calls finish(row, col, vector) once for each vector of the product, while it is still in L1.
template <class Finish>
SIMD_INLINE void multiply(const Product& p, Finish finish) {
  const Index cols = p.panels * kPanel;
  Index col = 0;
  for (; col + kWidestTile * kLanes <= cols; col += kWidestTile * kLanes) {
    tile_column<kWidestTile>(p, col, finish);
  }
  if constexpr (kLanes == kPanel) {
    for (; col + 2 * kLanes <= cols; col += 2 * kLanes) tile_column<2>(p, col, finish);
    if (col < cols) tile_column<1>(p, col, finish);
  }
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
