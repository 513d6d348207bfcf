// Growing and running trees, with rows or columns across the lanes. Only for kernels.cpp.
#pragma once

#include "simd/vector.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

using Bytes = std::uint8_t __attribute__((vector_size(4 * kLanes)));

// table[places], for a table of `count` values.
SIMD_INLINE Floats look_up(const float* table, [[maybe_unused]] Index count, Ints places) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  // Permutes are several times as fast as a gather.
  Floats found{};
  for (Index first = 0; first < count; first += 2 * kLanes) {
    const Index rest = count - first - kLanes;
    const Floats high = rest > 0 ? load_first(table + first + kLanes, rest) : Floats{};
    const Floats some =
        _mm512_permutex2var_ps(load_first(table + first, count - first), __m512i(places), high);
    found = places >= int(first) ? some : found;
  }
  return found;
#else
  Floats found{};
  for (int i = 0; i < kLanes; ++i) found[i] = table[places[i]];
  return found;
#endif
}

void find_bins(const float* values, const float* cuts, std::uint8_t* bins) {
  for (Index i = 0; i < kTile; i += kLanes) {
    const Floats some = load(values + i);
    Ints below{};
#pragma GCC unroll 8
    for (int step = (kMostCuts + 1) / 2; step > 0; step /= 2)
      below += (look_up(cuts, kMostCuts, below + (step - 1)) < some) & step;
    store(bins + i, narrow(below));
  }
}

void find_leaves(const Split* splits, Index depth, const std::uint8_t* tile, std::uint8_t* leaves) {
  for (Index row = 0; row < kTile; row += sizeof(Bytes)) {
    Bytes leaf{};
    for (Index level = 0; level < depth; ++level) {
      const Split s = splits[level];
      leaf += leaf - Bytes(load<Bytes>(tile + s.column * kTile + row) > std::uint8_t(s.bin));
    }
    store(leaves + row, leaf);
  }
}

void add_leaves(const float* values, Index count, const std::uint8_t* leaves, float* outputs) {
  for (Index i = 0; i < kTile; i += kLanes)
    store(outputs + i, load(outputs + i) + look_up(values, count, widen(leaves + i)));
}

// Wellons's lowbias32.
SIMD_INLINE Words scrambled(Words x) {
  x = (x ^ x >> 16) * 0x7feb352du;
  x = (x ^ x >> 15) * 0x846ca68bu;
  return x ^ x >> 16;
}

// Lanes of a and b, which are numbered one after the other.
SIMD_INLINE Words pick(Words a, Words b, Ints lanes) {
#if defined(__clang__)
  Words picked{};
  for (int i = 0; i < kLanes; ++i)
    picked[i] = lanes[i] < kLanes ? a[lanes[i]] : b[lanes[i] - kLanes];
  return picked;
#else
  return __builtin_shuffle(a, b, lanes);
#endif
}

SIMD_INLINE Words every_other(Words a, Words b, int first) {
  return pick(a, b, 2 * lane_numbers() + first);
}

SIMD_INLINE void store_cells(Cell* to, Words gradients, Words hessians) {
  const Ints lanes = (lane_numbers() >> 1) + (lane_numbers() & 1) * kLanes;
  store(to, pick(hessians, gradients, lanes));
  store(to + kLanes / 2, pick(hessians, gradients, lanes + kLanes / 2));
}

struct Slopes {
  Floats gradient, hessian;
};

SIMD_INLINE Slopes regression_slopes(Loss loss, float spread, Floats z, Floats y) {
  if (loss.kind == Loss::squared_error) return {z - y, splat(1)};
  if (loss.kind == Loss::poisson) {
    const Floats mean = exp(z);
    return {mean - y, 0.5f * (mean + y)};  // With the target in the Hessian, no step exceeds 2.
  }
  // The weights of iteratively reweighted least squares: a leaf of far rows takes a long step.
  const Floats side = z > y ? splat(1 - loss.level) : splat(-loss.level);
  return {z == y ? Floats{} : side, spread / (abs(z - y) + spread)};
}

void differentiate(const Derivatives& derivatives) {
  const Derivatives d = derivatives;
  for (Index i = 0; i < kTile; i += kLanes) {
    const Words lots = scrambled(Words(lane_numbers()) + std::uint32_t(d.dither + i));
    const Floats weight = load(d.weights + i), dither = as_floats(Ints(lots & 0xffff)) / 65536;
    const auto fixed = [&](Floats value) {
      const Floats exact = clamp(value * weight, 1e9f);
      const Ints size = __builtin_convertvector(abs(exact) + dither, Ints);
      return Words(exact < 0 ? -size : size);
    };
    const auto output = [&](Index k) { return load(d.outputs + k * kTile + i); };

    // The exponentials wait in the cells. A lone logit has a rival of 0.
    Floats top = d.count > 1 ? output(0) : max(output(0), Floats{}), share{};
    if (d.classes) {
      for (Index k = 1; k < d.count; ++k) top = max(output(k), top);
      Floats total = d.count > 1 ? Floats{} : exp(-top);
      for (Index k = 0; k < d.count; ++k) {
        const Floats e = exp(output(k) - top);
        store(d.cells + k * kTile + i, e);
        total += e;
      }
      share = 1.0f / total;
    }
    Floats miss{};
    Words gradients{}, hessians{};
    for (Index k = 0; k < d.count; ++k) {
      Cell* const cells = d.cells + k * kTile + i;
      const Floats y = load(d.targets + k * kTile + i), p = d.classes ? load(cells) * share : y;
      const Slopes s = d.classes ? Slopes{p - y, p * (1.0f - p)}
                                 : regression_slopes(d.loss, d.spread, output(k), y);
      const Words gradient = fixed(s.gradient), hessian = fixed(s.hessian);
      store_cells(cells, gradient, hessian);
      gradients += gradient * std::uint32_t(d.signs[k]), hessians += hessian;
      miss = max(abs(s.gradient), miss);
    }
    // Rows whose class is nearly certain say little, so one stands for up to eight.
    const Floats many = d.classes ? min(0.08f / miss + 1, splat(8)) : splat(1);
    const Ints count = __builtin_convertvector(many, Ints);
    const Words times = Words(count & (as_floats(Ints(lots >> 16) * count) < d.row_share * 65536));
    store_cells(d.sketch + i, gradients * times, hessians * times);
  }
}

void add_gains(const Scan& scan, float* gains) {
  const Scan s = scan;
  const float gradient = float(std::int32_t(s.total.gradient)), hessian = float(s.total.hessian);
  const float parent = gradient * gradient / (hessian + s.ridge);
  for (Index first = 0; first < kPanel; first += kLanes) {
    Words sums[2]{};
    for (Index bin = 0; bin + 1 < s.bins; ++bin) {
      const Cell* cells = s.histogram + bin * kPanel + first;
      sums[0] += load<Words>(cells), sums[1] += load<Words>(cells + kLanes / 2);
      const Floats left = as_floats(Ints(every_other(sums[0], sums[1], 1))),
                   right = gradient - left;
      const Floats mass = as_floats(Ints(every_other(sums[0], sums[1], 0)));
      const Floats l = mass + s.ridge, r = hessian - mass + s.ridge;
      const Floats gain = (left * left * r + right * right * l) / (l * r) - parent;
      float* const to = gains + bin * kPanel + first;
      store(to, load(to) + (min(mass, hessian - mass) > 0 ? max(gain, Floats{}) : Floats{}));
    }
  }
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
