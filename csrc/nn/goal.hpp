// What training aims at.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "base/matrix.hpp"
#include "simd/kernels.hpp"

namespace hybridcc::nn {

#ifdef __CUDACC__
#define HYBRIDCC_ANYWHERE __host__ __device__
#else
#define HYBRIDCC_ANYWHERE
#endif

// Of a regression's loss, by the output. The cap on a mean keeps it within a GPU's halves.
HYBRIDCC_ANYWHERE inline float derivative(simd::Loss loss, float output, float target) {
  if (loss.kind == simd::Loss::squared_error) return output - target;
  if (loss.kind == simd::Loss::poisson) return expf(fminf(output, 6.5f)) - target;
  return output > target ? 1 - loss.level : -loss.level;
}

// What the outputs should be, for every row of the features. Labels select softmax cross-entropy,
// and otherwise `loss` measures the distance to `values`.
struct Goal {
  std::span<const std::int32_t> labels;
  View<const float> values;
  float smoothing = 0;
  simd::Loss loss = {};

  void check(Index rows, Index outputs) const {
    require(labels.empty() ? values.rows == rows && (values.cols == outputs || rows == 0)
                           : std::ssize(labels) == rows,
            "targets have the wrong shape");
    for (const auto label : labels) require(0 <= label && label < outputs, "label out of range");
  }
};

}  // namespace hybridcc::nn
