// What a new unit reads: a constant 1, then the inputs and the frozen units. These lie in separate
// arrays, so that the cache grows without being copied.
#pragma once

#include <utility>

#include "nn/layout.hpp"

namespace hybridcc::nn {

inline constexpr Index kDeepestInt8 = 130'000;  // A longer sum of products could overflow.

// The value of one step in a quantised row that has this exponent.
inline float step_of(int exponent) { return simd::kInt8Step * float(std::uint64_t{1} << exponent); }

// An array of floats, or of quantised rows.
struct Source {
  Source(View<const float> m) : Source(m.data, m.rows, m.cols, 4 * m.stride, false) {}
  Source(View<const std::uint8_t> m) : Source(m.data, m.rows, m.cols - 1, m.stride, true) {
    require(cols >= 0, "a quantised row needs its exponent");
  }

  const std::uint8_t* bytes(Index row) const { return data + row * stride; }
  const float* floats(Index row) const { return reinterpret_cast<const float*>(bytes(row)); }

  const std::uint8_t* data;
  Index rows, cols, stride;
  bool quantised;

 private:
  Source(const void* first, Index height, Index width, Index pitch, bool is_quantised)
      : data(static_cast<const std::uint8_t*>(first)),
        rows(height),
        cols(width),
        stride(pitch),
        quantised(is_quantised) {}
};

class Features {
 public:
  Features(const simd::Kernels& kernels, std::vector<Source> parts)
      : kernels_(&kernels), parts_(std::move(parts)) {
    require(!parts_.empty(), "features need at least one array");
    for (const Source& part : parts_) {
      require(part.rows == rows(), "feature arrays differ in their number of rows");
      width_ += part.cols;
      lines_a_row_ += ceil_div(part.stride, kLine) + 1;
      require(part.quantised == quantised(), "floats and quantised rows cannot be mixed");
    }
  }

  Index rows() const { return parts_.front().rows; }
  Index width() const { return width_; }
  Index lines_a_row() const { return lines_a_row_; }
  // Units that read quantised rows are trained and frozen with int8 products.
  bool quantised() const { return parts_.front().quantised; }

  void check(RowNumbers numbers) const {
    for (const auto row : numbers) require(0 <= row && row < rows(), "row number out of range");
  }

  void gather(RowNumbers numbers, View<float> to, Index first = 0) const {
    for (const auto row : numbers) {
      float* out = to[first++];
      *out++ = 1.0f;
      for (const Source& part : parts_) {
        part.quantised ? kernels_->expand(part.bytes(row), part.cols, out)
                       : void(std::copy_n(part.floats(row), part.cols, out));
        out += part.cols;
      }
    }
  }

  // One quantised row of all but the constant, followed by four zeros. Returns the value of one
  // step.
  float gather(Index row, std::uint8_t* out) const {
    int exponent = 0;
    std::uint8_t* const start = out;
    for (const Source& part : parts_) {
      std::memcpy(out, part.bytes(row), part.cols + 1);
      const int own = out[part.cols] & 63;
      if (own < exponent) coarsen(out, out + part.cols, exponent - own);
      if (own > exponent) coarsen(start, out, own - std::exchange(exponent, own));
      out += part.cols;
    }
    std::memset(out, simd::kInt8Zero, 4);
    return step_of(exponent);
  }

  // Lists the cache lines of these rows in `lines`, which has room for lines_a_row() of each.
  simd::Lookahead lookahead(RowNumbers numbers, const void** lines) const {
    const void** end = lines;
    for (const auto row : numbers) {
      for (const Source& part : parts_) {
        const std::uint8_t* first = part.bytes(row);
        for (Index j = 0; j < part.stride; j += kLine) *end++ = first + j;
        if (part.stride > 0) *end++ = first + part.stride - 1;
      }
    }
    return {lines, end};
  }

 private:
  static constexpr Index kLine = 64;

  // Halves the values this many times, and rounds to even. kInt8Zero is a multiple of all divisors.
  static void coarsen(std::uint8_t* first, std::uint8_t* last, int times) {
    if (times > 7) return std::fill(first, last, simd::kInt8Zero);
    const std::uint16_t below_half = std::uint16_t((1 << (times - 1)) - 1),
                        factor = std::uint16_t(256 >> times);
    const std::uint8_t offset = std::uint8_t(simd::kInt8Zero - (simd::kInt8Zero >> times));
    for (; first != last; ++first) {
      const std::uint16_t odd = std::uint16_t(*first * factor) >> 8 & 1;
      *first = std::uint8_t((std::uint16_t((*first + below_half + odd) * factor) >> 8) + offset);
    }
  }

  const simd::Kernels* kernels_;
  std::vector<Source> parts_;
  Index width_ = 1, lines_a_row_ = 0;
};

}  // namespace hybridcc::nn
