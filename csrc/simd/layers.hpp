// The products of a layer of floats, forward and back. Only for kernels.cpp.
#pragma once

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

// Calls run<kind>().
template <class Run>
SIMD_INLINE void with_activation(Activation kind, Run run) {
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
    store(sums + i * stride + j, load<Words>(sums + i * stride + j) + to_fixed(x));
  });
}

void sum_panels(const Product& p, std::int32_t* sums, Index stride) {
  multiply<ByPanels>(p, [=](Index i, Index j, Floats bits) { store(sums + i * stride + j, bits); });
}

void activate(const Product& p, Activation kind, Grid values, Grid slopes) {
  with_activation(kind, [&]<Activation chosen>() {
    multiply(p, [=](Index i, Index j, Floats z) {
      const Response unit = respond<chosen>(z);
      store(at(values, i, j), unit.value);
      store(at(slopes, i, j), unit.slope);
    });
  });
}

void apply(const Product& p, Activation kind, const float* gain, const float* shift, Grid out) {
  with_activation(kind, [&]<Activation chosen>() {
    multiply(p, [=](Index i, Index j, Floats z) {
      store(at(out, i, j), fma(respond<chosen>(z).value, load(gain + j), load(shift + j)));
    });
  });
}

void backpropagate(const Product& p, Grid slopes) {
  multiply(
      p, [=](Index i, Index j, Floats x) { store(at(slopes, i, j), load(at(slopes, i, j)) * x); });
}

// Steps one vector of weights, and returns them.
SIMD_INLINE Floats move(const Step& step, Floats gradient, float* weights, float* mean,
                        float* square) {
  const Floats w = load(weights), g = fma(w, splat(step.ridge), gradient);
  Floats direction;
  if (step.adam) {
    const Floats m = fma(load(mean) - g, splat(step.beta1), g);
    const Floats v = fma(load(square) - g * g, splat(step.beta2), g * g);
    store(mean, m);
    store(square, v);
    direction = m / (sqrt(v) + step.epsilon);
  } else {
    direction = fma(load(mean), splat(step.beta1), g);
    store(mean, direction);
  }
  const Floats moved = fma(direction, splat(-step.rate), w * step.keep);
  store(weights, moved);
  return moved;
}

void descend(const Product& p, const Step& step, Grid weights, float* mean, float* square) {
  multiply(p, [=](Index i, Index j, Floats x) {
    const Index place = offset(weights, i, j);
    move(step, x * step.gradient_scale, weights.data + place, mean + place, square + place);
  });
}

SIMD_INLINE void add_words(float* sums, Words more) { store(sums, load<Words>(sums) + more); }

void add_gradient(const Product& p, float scale, Grid sums) {
  multiply(
      p, [=](Index i, Index j, Floats x) { add_words(at(sums, i, j), to_fixed(x, splat(scale))); });
}

void descend_sums(Grid sums, Index rows, Index panels, const Step& settings, Grid weights,
                  float* mean, float* square) {
  const Step step = settings;
  for (Index j = 0; j < panels * kPanel; j += kLanes) {
    for (Index i = 0; i < rows; ++i) {
      const Index place = offset(weights, i, j);
      move(step, as_floats(load<Ints>(at(sums, i, j))) * step.gradient_scale, weights.data + place,
           mean + place, square + place);
    }
  }
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
