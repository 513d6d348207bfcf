// Checks and random matrices for the C++ tests.
#pragma once

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "base/team.hpp"
#include "nn/layout.hpp"
#include "simd/dispatch.hpp"

namespace hybridcc::simd::wide {
extern const Kernels kernels;
}

#define CHECK(condition)                                                 \
  if (!(condition)) {                                                    \
    std::fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition); \
    std::exit(1);                                                        \
  }

namespace hybridcc::test {

inline bool near(double got, double wanted, double tolerance) {
  if (std::abs(got - wanted) <= tolerance) return true;
  std::fprintf(stderr, "got %.9g, wanted %.9g ± %.3g\n", got, wanted, tolerance);
  return false;
}

inline Context threads(int count) { return {count, 0, 1, {}, {}}; }

inline std::vector<const simd::Kernels*> levels() {
  auto all = simd::supported();
  all.push_back(&simd::wide::kernels);
  return all;
}

inline Matrix<float> random_matrix(Index rows, Index cols, float scale = 1) {
  static std::mt19937 source(7);
  Matrix<float> m(rows, cols);
  std::generate_n(m.data, rows * cols,
                  [&] { return std::uniform_real_distribution(-scale, scale)(source); });
  return m;
}

inline Matrix<float> copy_of(View<const float> from) {
  Matrix<float> m(from.rows, from.cols);
  std::copy_n(from.data, from.rows * from.cols, m.data);
  return m;
}

inline double activate(simd::Activation kind, double z) {
  const double u = std::clamp(z / 2, -1.0, 1.0);
  switch (kind) {
    case simd::Activation::gelu:
      return z * (0.5 + 0.75 * u - 0.25 * u * u * u);
    case simd::Activation::sigmoid:
      return std::tanh(z / 2) / 2;
    case simd::Activation::gaussian:
      return std::exp(-z * z / 2);
    case simd::Activation::relu:
      return std::max(z, 0.0);
    default:
      return z;
  }
}

}  // namespace hybridcc::test
