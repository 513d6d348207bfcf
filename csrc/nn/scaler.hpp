// Turns a row of the caller's table into a network's scaled inputs, without leaving the cache.
#pragma once

#include <optional>

#include "nn/expand.hpp"
#include "simd/kernels.hpp"

namespace hybridcc::nn {

template <class T>
const simd::RowKernels<T>& of_type(const simd::Kernels& kernels) {
  if constexpr (std::is_same_v<T, float>) {
    return kernels.floats;
  } else {
    return kernels.doubles;
  }
}

// z = (input − centre) · gain, kept between low and high. It is 0 for NaN.
class Scaler {
 public:
  // The inputs are the table's `columns`, or are derived from them. The expansion's values are
  // borrowed, and all else is copied.
  Scaler(std::span<const double> centre, std::span<const double> gain, std::span<const float> low,
         std::span<const float> high, Index columns, const std::optional<Expansion>& = {});

  Index columns() const { return columns_; }
  Index inputs() const { return std::ssize(centre_); }
  Index folds() const { return values_.rows; }

  template <class T>
  void apply(const simd::Kernels& kernels, const T* row, float* out, Index fold = 0) const {
    of_type<T>(kernels).scale(row, part(0, direct_), out);
    double derived[kBlock];
    for (Index first = direct_; const Runs& block : blocks_) {
      block.write(row, values_[fold], derived);
      kernels.doubles.scale(derived, part(first, block.size()), out + first);
      first += kBlock;
    }
  }

 private:
  static constexpr Index kBlock = 256;

  simd::Columns part(Index first, Index count) const {
    return {centre_.data() + first, gain_.data() + first, low_.data() + first,
            high_.data() + first,   gaps_.data() + first, count};
  }

  std::vector<double> centre_, gain_;
  std::vector<float> low_, high_, gaps_;
  Index columns_, direct_;  // So many inputs are the first columns, with only their gaps filled.
  std::vector<Runs> blocks_;
  View<const double> values_{nullptr, 1};
};

}  // namespace hybridcc::nn
