// Compiled once for each instruction set, with SIMD_LEVEL and SIMD_LANES defined.
#include "simd/product.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

struct Response {
  Floats value, slope;
};

template <Activation kind>
SIMD_INLINE Response respond(Floats z) {
  if constexpr (kind == Activation::gelu) {
    // z · Φ(z), with a cubic ramp over [−2, 2] standing in for the normal distribution Φ.
    const Floats u = clamp(z, 2.0f), square = u * u;
    const Floats gate = fma(fma(square, splat(-1.0f / 32), splat(0.375f)), u, splat(0.5f));
    return {z * gate, fma(fma(square, splat(-3.0f / 32), splat(0.375f)), u, gate)};
  } else if constexpr (kind == Activation::sigmoid) {
    const Floats value = 1.0f / (1.0f + exp(-z)) - 0.5f;
    return {value, 0.25f - value * value};
  } else if constexpr (kind == Activation::gaussian) {
    const Floats value = exp(-0.5f * z * z);
    return {value, -z * value};
  } else if constexpr (kind == Activation::relu) {
    return {max(Floats{}, z), z > 0 ? splat(1.0f) : Floats{}};
  } else if constexpr (kind == Activation::exponential) {
    const Floats value = exp(z);
    return {value, value};
  } else {
    return {z, splat(1.0f)};
  }
}

// Multiplies, then calls finish(row, col, response).
template <class Finish>
SIMD_INLINE void multiply_and_respond(const Product& p, Activation kind, Finish finish) {
  const auto run = [&]<Activation chosen>() {
    multiply(p, [=](Index i, Index j, Floats z) { finish(i, j, respond<chosen>(z)); });
  };
  switch (kind) {
    case Activation::identity:
      return run.template operator()<Activation::identity>();
    case Activation::gelu:
      return run.template operator()<Activation::gelu>();
    case Activation::sigmoid:
      return run.template operator()<Activation::sigmoid>();
    case Activation::gaussian:
      return run.template operator()<Activation::gaussian>();
    case Activation::relu:
      return run.template operator()<Activation::relu>();
    case Activation::exponential:
      return run.template operator()<Activation::exponential>();
  }
}

void assign(const Product& p, Grid out) {
  multiply(p, [=](Index i, Index j, Floats x) { store(at(out, i, j), x); });
}

void add(const Product& p, Grid out) {
  multiply(p, [=](Index i, Index j, Floats x) { store(at(out, i, j), load(at(out, i, j)) + x); });
}

void add_fixed(const Product& p, std::int32_t* sums, Index stride) {
  multiply(p, [=](Index i, Index j, Floats x) {
    const Ints fixed = __builtin_convertvector(clamp(x * kFixedScale, 1e9f), Ints);
    store(sums + i * stride + j, load<Words>(sums + i * stride + j) + Words(fixed));
  });
}

void activate(const Product& p, Activation kind, Grid values, Grid slopes) {
  multiply_and_respond(p, kind, [=](Index i, Index j, Response unit) {
    store(at(values, i, j), unit.value);
    store(at(slopes, i, j), unit.slope);
  });
}

void apply(const Product& p, Activation kind, const float* gain, const float* shift, Grid out) {
  multiply_and_respond(p, kind, [=](Index i, Index j, Response unit) {
    store(at(out, i, j), fma(unit.value, load(gain + j), load(shift + j)));
  });
}

void backpropagate(const Product& p, Grid slopes) {
  multiply(
      p, [=](Index i, Index j, Floats x) { store(at(slopes, i, j), load(at(slopes, i, j)) * x); });
}

void descend(const Product& p, const Step& step, Grid weights, float* mean, float* square) {
  multiply(p, [=](Index i, Index j, Floats x) {
    const Index place = offset(weights, i, j);
    const Floats w = load(weights.data + place);
    const Floats g = fma(w, splat(step.ridge), x * step.gradient_scale);
    Floats direction;
    if (step.adam) {
      const Floats m = fma(load(mean + place) - g, splat(step.beta1), g);
      const Floats v = fma(load(square + place) - g * g, splat(step.beta2), g * g);
      store(mean + place, m);
      store(square + place, v);
      direction = m / (sqrt(v) + step.epsilon);
    } else {
      direction = fma(load(mean + place), splat(step.beta1), g);
      store(mean + place, direction);
    }
    store(weights.data + place, fma(direction, splat(-step.rate), w * step.keep));
  });
}

SIMD_INLINE Ints is_real(Index col, Index cols) { return lane_numbers() + int(col) < int(cols); }

void finish(const Outputs& o) {
  for (Index i = 0; i < o.rows; ++i) {
    float* row = o.values + i * o.stride;
    for (Index j = 0; j < o.cols; j += kLanes) {
      const Floats sum = __builtin_convertvector(load<Ints>(o.sums + i * o.stride + j), Floats);
      const Floats old = fma(load(row + j), splat(o.carry), load(o.bias + j));
      store(row + j, is_real(j, o.cols) ? fma(sum, splat(1 / kFixedScale), old) : Floats{});
    }
  }
}

// Each pass over a row waits for the one before, so several rows go through them side by side.
void softmax(float* values, Index rows, Index cols, Index stride) {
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
      for (Index j = 0; j < cols; j += kLanes) store(row + j, load(row + j) * share);
    }
  }
}

template <class Vector>
SIMD_INLINE void cut_patches_by(const Patches p) {
  for (Index i = 0; i < p.count; ++i) {
    const float* from = p.map + p.corners[i];
    float* to = p.rows + i * p.stride;
    for (Index y = 0; y < p.side; ++y, from += p.pitch, to += p.run) {
      Index j = 0;
      do store(to + j, load<Vector>(from + j));
      while ((j += sizeof(Vector) / sizeof(float)) < p.run);
    }
  }
}

void cut_patches(const Patches& p) {
  using Four = float __attribute__((vector_size(16)));
  p.run <= 4 ? cut_patches_by<Four>(p) : cut_patches_by<Floats>(p);
}

void add_patches(const Patches& patches) {
  const Patches p = patches;
  for (Index i = 0; i < p.count; ++i) {
    float* to = p.map + p.corners[i];
    const float* from = p.rows + i * p.stride;
    for (Index y = 0; y < p.side; ++y, to += p.pitch, from += p.run) {
      Index j = 0;
      for (; j + kLanes <= p.run; j += kLanes) store(to + j, load(to + j) + load(from + j));
      for (; j < p.run; ++j) to[j] += from[j];
    }
  }
}

void pool(const Windows& windows) {
  const Windows w = windows;
  for (Index i = 0; i < w.count; ++i) {
    for (Index j = 0; j < w.cols; j += kLanes) {
      Floats best{};
      Ints winner = Ints{} + 4;
      for (int k = 0; k < 4; ++k) {
        const Floats sum = load(w.sums + (4 * i + k) * w.cols + j);
        winner = sum > best ? Ints{} + k : winner;
        best = max(best, sum);
      }
      store(w.values + i * w.cols + j, best);
      store(w.winners + i * w.cols + j, __builtin_convertvector(winner, LaneBytes));
    }
  }
}

void unpool(const Windows& windows) {
  const Windows w = windows;
  for (Index i = 0; i < w.count; ++i) {
    for (Index j = 0; j < w.cols; j += kLanes) {
      const Ints winner = widen(w.winners + i * w.cols + j);
      const Floats value = load(w.values + i * w.cols + j);
      for (int k = 0; k < 4; ++k) {
        store(w.sums + (4 * i + k) * w.cols + j, winner == k ? value : Floats{});
      }
    }
  }
}

Index hamming(const std::uint64_t* a, const std::uint64_t* b, Index words) {
  Index count = 0;
  for (Index i = 0; i < words; ++i) count += __builtin_popcountll(a[i] ^ b[i]);
  return count;
}

}  // namespace

#define SIMD_QUOTE(text) #text
#define SIMD_NAME(level) SIMD_QUOTE(level)

extern const Kernels kernels{SIMD_NAME(SIMD_LEVEL),
                             assign,
                             add,
                             add_fixed,
                             activate,
                             apply,
                             backpropagate,
                             descend,
                             finish,
                             softmax,
                             cut_patches,
                             add_patches,
                             pool,
                             unpool,
                             hamming};

}  // namespace hybridcc::simd::SIMD_LEVEL
