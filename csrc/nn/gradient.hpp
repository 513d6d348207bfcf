// A block's gradient in fixed point, so that micro-batches can be added in any order.
#pragma once

#include "nn/block.hpp"

namespace hybridcc::nn::detail {

// The grids hold the bits of integers.
struct GradientGrids {
  simd::Grid units, output, bias;
};

class Gradient {
 public:
  explicit Gradient(const Block& block)
      : unit_rows_(1 + round_up(block.units.rows - 1, 4)),  // Int8 weights come in fours.
        output_rows_(block.output.rows + 1),                // The last is the bias.
        unit_words_(unit_rows_ * round_up(block.units.cols, kPanel)),
        words_(1, unit_words_ + output_rows_ * round_up(block.bias.cols, kPanel) + 1) {}

  // One spare word follows the gradient.
  std::span<std::int32_t> words() const { return {words_.data, std::size_t(words_.cols)}; }

  // For the units from `first` on, which starts a panel.
  GradientGrids grids(Index first) const {
    float* const start = reinterpret_cast<float*>(words_.data);
    const simd::Grid output{start + unit_words_, kPanel, output_rows_ * kPanel};
    return {from({start, kPanel, unit_rows_ * kPanel}, 0, first / kPanel), from(output, first, 0),
            from(output, output_rows_ - 1, 0)};
  }

  // Sets some of the words to the sum of the others', and clears those.
  void take_from(std::span<const Gradient> others, Range range) const {
    std::int32_t* const total = words_.data;
    for (const Gradient& other : others) {
      std::int32_t* const more = other.words_.data;
      const std::uint32_t kept = &other == others.data() ? 0 : ~0u;
#pragma omp simd
      for (Index i = range.begin; i < range.end; ++i)
        total[i] = (total[i] & kept) + std::uint32_t(more[i]), more[i] = 0;
    }
  }

 private:
  Index unit_rows_, output_rows_, unit_words_;
  Matrix<std::int32_t> words_;
};

}  // namespace hybridcc::nn::detail
