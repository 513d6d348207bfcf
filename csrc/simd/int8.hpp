// A layer whose products are of bytes. Only for kernels.cpp.
#pragma once

#include "simd/layers.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

// Calls visit(first) for vectors that cover [0, count), of which the last may overlap.
template <class Visit>
SIMD_INLINE void each_vector(Index count, Visit visit) {
  for (Index j = 0; j + kLanes < count; j += kLanes) visit(j);
  visit(count - kLanes);
}

SIMD_INLINE float power_of_two(int exponent) {
  return __builtin_bit_cast(float, (127 + exponent) << 23);
}

void quantise(const float* values, Index count, std::uint8_t* row) {
  Floats tops{}, others{};  // Two chains of maxima hide each other's latency.
  Index done = 0;
  for (; done + 2 * kLanes <= count; done += 2 * kLanes)
    tops = max(abs(load(values + done)), tops),
    others = max(abs(load(values + done + kLanes)), others);
  tops = max(tops, others);
  for (Index j = done; j < count; j += kLanes)
    tops = max(abs(load_first(values + j, count - j)), tops);
  const float top = across(tops, [](Floats a, Floats b) { return max(a, b); })[0];
  int exponent = 0;
  while (exponent < 60 && top > 127 * kInt8Step * power_of_two(exponent)) ++exponent;
  const Floats factor = splat(power_of_two(-exponent) / kInt8Step);
  const auto bytes = [&](Floats x) {
    return narrow(Ints(fma(x, factor, splat(kRounder + kInt8Zero))));
  };
  if (count >= kLanes) {
    each_vector(count, [&](Index j) { store(row + j, bytes(load(values + j))); });
  } else {
    const LaneBytes all = bytes(load_first(values, count));
    for (Index j = 0; j < count; ++j) row[j] = all[j];
  }
  row[count] = std::uint8_t(exponent);
}

void expand(const std::uint8_t* row, Index count, float* values) {
  const float step = kInt8Step * power_of_two(row[count] & 63);
  if (count >= kLanes) {
    return each_vector(
        count, [&](Index j) { store(values + j, as_floats(widen(row + j) - kInt8Zero) * step); });
  }
  for (Index j = 0; j < count; ++j) values[j] = float(row[j] - kInt8Zero) * step;
}

// Transposes the 4 × 4 bytes in each lane of four vectors: first single bytes, then pairs.
void interleave(const std::uint8_t* rows, Index quads, Index chunks, Planes planes) {
  const auto trade = [](Words& low, Words& high, int bits, std::uint32_t mask) {
    const Words before = low;
    low = (low & mask) | (high << bits & ~mask);
    high = (before >> bits & mask) | (high & ~mask);
  };
  for (Index q = 0; q < quads; ++q) {
    for (Index j = 0; j < chunks * kPanel; j += kLanes) {
      Words w[4];
      for (int k = 0; k < 4; ++k)
        w[k] = load<Words>(rows + 4 * ((4 * q + k) * chunks * kPanel + j));
      trade(w[0], w[1], 8, 0x00ff00ff), trade(w[2], w[3], 8, 0x00ff00ff);
      trade(w[0], w[2], 16, 0xffff), trade(w[1], w[3], 16, 0xffff);
      float* to = planes.words + j / kPanel * planes.chunk_step + 4 * q * kPanel + j % kPanel;
      for (int k = 0; k < 4; ++k) store(to + k * kPanel, w[k]);
    }
  }
}

// The nearest whole number to x, as byte k of a word.
SIMD_INLINE Words as_byte(Floats x, int k) {
  return (Words(clamp(x, kLargestQuad) + kRounder) & 255) << 8 * k;
}

SIMD_INLINE Ints add_bytes(Words word, Ints sums) {
  return dot(Ints{} + 0x01010101, Ints(word), sums);
}

// Without dither, the many small deltas of easy rows would all be lost.
void round_to_quads(Grid from, const float* row_scales, Index rows, Index panels, Quads to) {
  const auto value = [=](Index i, Index j) {
    return load(at(from, i, j)) * (row_scales ? row_scales[i] : 1);
  };
  for (Index j = 0; j < panels * kPanel; j += kLanes) {
    Floats top = splat(1e-20f);
    for (Index i = 0; i < rows; ++i) top = max(abs(value(i, j)), top);
    const Floats factor = kLargestQuad / top;
    Ints sum{};
    for (Index i = 0; i < rows; i += 4) {
      Words word{};
#pragma GCC unroll 4
      for (int k = 0; k < 4; ++k) {
        const auto phase = std::int32_t(std::uint32_t(i + k) * 0x9e3779b9u);
        const float dither = row_scales ? float(phase) * 0x1p-32f : 0;
        if (i + k < rows) word |= as_byte(fma(value(i + k, j), factor, splat(dither)), k);
      }
      store(at(to.words, i / 4, j), word);
      sum = add_bytes(word, sum);
    }
    store(to.scale + j, top / kLargestQuad);
    store(to.sum + j, sum);
  }
}

void activate_int8(const Product& p, const float* row_scales, Quads weights, const float* bias,
                   Activation kind, Grid values, Grid slopes) {
  with_activation(kind, [&]<Activation chosen>() {
    multiply<OfBytes>(p, [=](Index i, Index j, Ints sum) {
      const Floats exact = as_floats(sum - load<Ints>(weights.sum + j) * kInt8Zero);
      const Response unit =
          respond<chosen>(fma(exact, load(weights.scale + j) * row_scales[i], load(bias + j)));
      store(at(values, i, j), unit.value);
      if (slopes.data) store(at(slopes, i, j), unit.slope);
    });
  });
}

// A gradient's tile is the four rows of weights that share a word, in some columns.
template <int Vectors>
struct GradientTile {
  SIMD_INLINE GradientTile(const Int8Gradient& g, Index col, float factor) {
    for (int v = 0; v < Vectors; ++v) {
      zero[v] = load<Ints>(g.deltas.sum + col + v * kLanes) * kInt8Zero;
      scale[v] = load(g.deltas.scale + col + v * kLanes) * factor;
    }
  }

  SIMD_INLINE void find(const Int8Gradient& g, Index word, Index col) {
    const float* first = g.inputs.words + word / kPanel * g.inputs.chunk_step + word % kPanel;
    tile<OfBytes, 4, Vectors>(
        {{first, kPanel, 4 * kPanel}, g.deltas.words, 4, g.quads, g.panels, g.lookahead}, 0, col,
        sums);
  }

  SIMD_INLINE Floats whole(int k, int v) const {
    return as_floats(sums[k * Vectors + v] - zero[v]);
  }

  Ints sums[4 * Vectors], zero[Vectors];
  Floats scale[Vectors];
};

void add_gradient_int8(const Int8Gradient& gradient, float scale, Grid sums) {
  const Int8Gradient g = gradient;
  each_tile_column<kWidestTile>(g.panels, [&]<int Vectors>(Index col) {
    GradientTile<Vectors> found(g, col, scale);
    for (Index word = g.begin; word < g.end; ++word) {
      found.find(g, word, col);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          add_words(at(sums, 4 * word + k, col + v * kLanes),
                    to_fixed(found.whole(k, v), found.scale[v]));
        }
      }
    }
  });
}

void descend_int8(const Int8Update& update, const Step& settings) {
  const Int8Update u = update;
  const Step step = settings;
  each_tile_column<kWidestTile>(u.gradient.panels, [&]<int Vectors>(Index col) {
    GradientTile<Vectors> found(u.gradient, col, step.gradient_scale);
    Ints total[Vectors] = {};
    Floats factor[Vectors], top[Vectors];
    for (int v = 0; v < Vectors; ++v) {
      const Index j = col + v * kLanes;
      factor[v] = 1.0f / load(u.rounded.scale + j), top[v] = load(u.top + j);
    }
    for (Index word = u.gradient.begin; word < u.gradient.end; ++word) {
      if (!u.sums.data) found.find(u.gradient, word, col);
#pragma GCC unroll 4
      for (int v = 0; v < Vectors; ++v) {
        Words packed{};
#pragma GCC unroll 4
        for (int k = 0; k < 4; ++k) {
          const Index i = 4 * word + k, j = col + v * kLanes, place = offset(u.weights, i, j);
          const Floats gradient =
              u.sums.data ? as_floats(load<Ints>(at(u.sums, i, j))) * step.gradient_scale
                          : found.whole(k, v) * found.scale[v];
          const Floats w =
              move(step, gradient, u.weights.data + place, u.mean + place, u.square + place);
          top[v] = max(abs(w), top[v]);
          packed |= as_byte(w * factor[v], k);
        }
        store(at(u.rounded.words, word, col + v * kLanes), packed);
        total[v] = add_bytes(packed, total[v]);
      }
    }
    for (int v = 0; v < Vectors; ++v) {
      store(u.top + col + v * kLanes, top[v]);
      store(u.rounded.sum + col + v * kLanes, total[v]);
    }
  });
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
