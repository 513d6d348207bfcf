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
  }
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

void adam(const Product& p, const AdamStep& step, Grid weights, float* mean, float* square) {
  multiply(p, [=](Index i, Index j, Floats x) {
    const Index place = offset(weights, i, j);
    const Floats w = load(weights.data + place);
    const Floats g = fma(w, splat(step.ridge), x * step.gradient_scale);
    const Floats m = fma(load(mean + place) - g, splat(step.beta1), g);
    const Floats v = fma(load(square + place) - g * g, splat(step.beta2), g * g);
    store(mean + place, m);
    store(square + place, v);
    store(weights.data + place,
          fma(m / (sqrt(v) + step.epsilon), splat(-step.rate), w * step.keep));
  });
}

void finish(const Outputs& o, bool softmax) {
  const Floats lowest = splat(-3e38f);
  const auto real = [cols = int(o.cols)](Index j) { return lane_numbers() + int(j) < cols; };
  for (Index i = 0; i < o.rows; ++i) {
    float* row = o.values + i * o.stride;
    Floats top = lowest, total{};
    for (Index j = 0; j < o.cols; j += kLanes) {
      const Floats sum = __builtin_convertvector(load<Ints>(o.sums + i * o.stride + j), Floats);
      const Floats old = fma(load(row + j), splat(o.carry), load(o.bias + j));
      const Floats z = fma(sum, splat(1 / kFixedScale), old);
      store(row + j, real(j) ? z : Floats{});
      top = max(real(j) ? z : lowest, top);
    }
    if (!softmax) continue;
    top = across(top, [](Floats a, Floats b) { return max(a, b); });
    for (Index j = 0; j < o.cols; j += kLanes) {
      const Floats e = real(j) ? exp(load(row + j) - top) : Floats{};
      store(row + j, e);
      total += e;
    }
    const Floats share = 1.0f / across(total, [](Floats a, Floats b) { return a + b; });
    for (Index j = 0; j < o.cols; j += kLanes) store(row + j, load(row + j) * share);
  }
}

}  // namespace

#define SIMD_QUOTE(text) #text
#define SIMD_NAME(level) SIMD_QUOTE(level)

extern const Kernels kernels{SIMD_NAME(SIMD_LEVEL), add,  add_fixed, activate, apply,
                             backpropagate,         adam, finish};

}  // namespace hybridcc::simd::SIMD_LEVEL
