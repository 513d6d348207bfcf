// From a network's sums to its probabilities. Only for kernels.cpp.
#pragma once

#include "simd/vector.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

SIMD_INLINE Ints is_real(Index col, Index cols) { return lane_numbers() + int(col) < int(cols); }

void finish(const Outputs& outputs) {
  const Outputs o = outputs;
  for (Index i = 0; i < o.count; ++i) {
    const float* frozen = o.frozen + (o.rows ? o.rows[i] * o.cols : i * o.stride);
    for (Index j = 0; j < o.cols; j += kLanes) {
      Words sum{};
      for (Index part = 0; part < o.parts; ++part)
        sum += load<Words>(o.sums[part] + i * o.stride + j);
      const Floats old =
          fma(load_first(frozen + j, o.cols - j), splat(o.shrinkage), load(o.bias + j));
      const Floats value = fma(as_floats(Ints(sum)), splat(1 / kFixedScale), old);
      store(o.values + i * o.stride + j, is_real(j, o.cols) ? value : Floats{});
    }
  }
}

// Each pass over a row waits for the one before, so several rows go through them side by side.
void softmax(float* values, Index rows, Index cols, Index stride, float floor) {
  constexpr Index kRows = 16;
  const Floats lowest = splat(-3e38f);
  Floats found[kRows];
  for (; rows > 0; rows -= kRows, values += kRows * stride) {
    const Index count = rows < kRows ? rows : kRows;
    for (Index i = 0; i < count; ++i) {
      Floats top = lowest;
      for (Index j = 0; j < cols; j += kLanes) {
        top = max(is_real(j, cols) ? load(values + i * stride + j) : lowest, top);
      }
      found[i] = across(top, [](Floats a, Floats b) { return max(a, b); });
    }
    for (Index i = 0; i < count; ++i) {
      Floats total{};
      for (Index j = 0; j < cols; j += kLanes) {
        float* place = values + i * stride + j;
        const Floats e = is_real(j, cols) ? exp(load(place) - found[i]) : Floats{};
        store(place, e);
        total += e;
      }
      found[i] = total;
    }
    for (Index i = 0; i < count; ++i) {
      const Floats share = 1.0f / across(found[i], [](Floats a, Floats b) { return a + b; });
      float* row = values + i * stride;
      for (Index j = 0; j < cols; j += kLanes) {
        store(row + j, is_real(j, cols) ? fma(load(row + j), share, splat(-floor)) : Floats{});
      }
    }
  }
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
