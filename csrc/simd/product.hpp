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

// The kinds of product. Each says what its sums are, and how one word of A and a vector of B add to
// them. One line of the lookahead in kFetchEvery steps hides memory without filling the miss queue.
struct OfFloats {
  using Sums = Floats;
  static constexpr int kRows = kStrip, kFetchEvery = 8, kWidest = kWidestTile;
  static SIMD_INLINE Sums left(const float* a) { return splat(*a); }
  static SIMD_INLINE Sums add(Sums a, Sums b, Sums sums) { return fma(a, b, sums); }
};

struct OfBytes {
  using Sums = Ints;
  // Without VNNI, a product needs two more registers.
  static constexpr int kRows = kLanes == 16 ? kStrip : 4, kFetchEvery = 4, kWidest = kWidestTile;
  static SIMD_INLINE Sums left(const float* a) { return load<std::int32_t>(a) - Ints{}; }
  static SIMD_INLINE Sums add(Sums a, Sums b, Sums sums) { return dot(a, b, sums); }
};

// Floats, with each panel of the depth rounded to fixed point. That takes twice the registers.
struct ByPanels : OfFloats {
  static constexpr int kWidest = 2;
};

SIMD_INLINE Words to_fixed(Floats x, Floats scale = splat(kFixedScale)) {
  return Words(__builtin_convertvector(clamp(x * scale, 1e9f), Ints));
}

// Leaves Rows × Vectors sums in `out`. Kept out of line so that it has all registers to itself.
template <class Kind, int Rows, int Vectors>
__attribute__((noinline)) void tile(const Product& p, Index row, Index col,
                                    typename Kind::Sums* out) {
  using Sums = typename Kind::Sums;
  Sums sums[Rows * Vectors] = {};
  const Index row_step = p.a.row_step, depth_step = p.a.depth_step, b_step = p.b.row_step;
  const Index panel_step = p.b.panel_step;
  const float* a = p.a.data + row * row_step;
  const float* b = at(p.b, 0, col);
  const auto step = [&]() __attribute__((always_inline)) {
    Sums right[Vectors];
#pragma GCC unroll 4
    for (int v = 0; v < Vectors; ++v) {
      right[v] = load<Sums>(b + v * kLanes / kPanel * panel_step + v * kLanes % kPanel);
    }
#pragma GCC unroll 6
    for (int r = 0; r < Rows; ++r) {
      const Sums left = Kind::left(a + r * row_step);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v)
        sums[r * Vectors + v] = Kind::add(left, right[v], sums[r * Vectors + v]);
    }
    a += depth_step;
    b += b_step;
  };

  Index remaining = p.depth;
  if constexpr (__is_same(Kind, ByPanels)) {
    Words totals[Rows * Vectors] = {};
    for (; remaining > 0; remaining -= kPanel) {
#pragma GCC unroll 2
      for (Index i = remaining < kPanel ? remaining : kPanel; i > 0; --i) step();
#pragma GCC unroll 12
      for (int i = 0; i < Rows * Vectors; ++i) totals[i] += to_fixed(sums[i]), sums[i] = Sums{};
    }
#pragma GCC unroll 12
    for (int i = 0; i < Rows * Vectors; ++i) out[i] = Sums(totals[i]);
    return;
  }
  if (p.lookahead) {
    const void* const* line = p.lookahead->next;
    for (; remaining >= Kind::kFetchEvery && line != p.lookahead->end;
         remaining -= Kind::kFetchEvery) {
      __builtin_prefetch(*line++, 0, 2);
#pragma GCC unroll 1
      for (int i = 0; i < Kind::kFetchEvery; ++i) step();
    }
    p.lookahead->next = line;
  }
#pragma GCC unroll 2
  for (; remaining > 0; --remaining) step();

#pragma GCC unroll 24
  for (int i = 0; i < Rows * Vectors; ++i) out[i] = sums[i];
}

template <class Kind, int Vectors, int Rows = Kind::kRows>
SIMD_INLINE void tile_of(Index rows, const Product& p, Index row, Index col,
                         typename Kind::Sums* out) {
  if (rows == Rows) return tile<Kind, Rows, Vectors>(p, row, col, out);
  if constexpr (Rows > 1) tile_of<Kind, Vectors, Rows - 1>(rows, p, row, col, out);
}

// Calls visit<Vectors>(col) for each column of tiles, which are as wide as will fit.
template <int Widest, class Visit>
SIMD_INLINE void each_tile_column(Index panels, Visit visit) {
  const Index cols = panels * kPanel;
  Index col = 0;
  for (; col + Widest * kLanes <= cols; col += Widest * kLanes)
    visit.template operator()<Widest>(col);
  if constexpr (kLanes == kPanel) {
    if constexpr (Widest > 2) {
      for (; col + 2 * kLanes <= cols; col += 2 * kLanes) visit.template operator()<2>(col);
    }
    if (col < cols) visit.template operator()<1>(col);
  }
}

// Calls finish(row, col, vector) once for each vector of the product, while it is still in L1.
template <class Kind = OfFloats, class Finish>
SIMD_INLINE void multiply(const Product& p, Finish finish) {
  each_tile_column<Kind::kWidest>(
      p.panels, [&]<int Vectors>(Index col) __attribute__((always_inline)) {
        typename Kind::Sums sums[Kind::kRows * Vectors];
        for (Index row = 0; row < p.rows; row += Kind::kRows) {
          const Index rows = p.rows - row < Kind::kRows ? p.rows - row : Kind::kRows;
          tile_of<Kind, Vectors>(rows, p, row, col, sums);
          for (Index r = 0; r < rows; ++r) {
#pragma GCC unroll 4
            for (int v = 0; v < Vectors; ++v)
              finish(row + r, col + v * kLanes, sums[r * Vectors + v]);
          }
        }
      });
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
