#include "pictures/lbp.hpp"

#include <cmath>

namespace hybridcc::pictures {
namespace {

constexpr float kSteps = 64;  // To a grey level, so that dark pictures keep their detail.

// The sums wrap, and their differences over a block are still exact.
Matrix<std::uint32_t> running_sums(View<const float> pixels) {
  Matrix<std::uint32_t> sums(pixels.rows + 1, pixels.cols + 1);
  for (Index i = 0; i < pixels.rows; ++i) {
    std::uint32_t run = 0;
    for (Index j = 0; j < pixels.cols; ++j) {
      run += std::uint32_t(std::min(1e5f, std::abs(pixels[i][j]) * kSteps));
      sums[i + 1][j + 1] = sums[i][j + 1] + run;
    }
  }
  return sums;
}

float value_of(const Stump& stump, const std::uint32_t* window, Index stride) {
  const auto [x, y, width, height] = stump.block;
  const std::uint32_t* corners = window + y * stride + x;
  std::uint32_t strips[4][3];
  for (auto& strip : strips) {
    for (int j = 0; j < 3; ++j) strip[j] = corners[(j + 1) * width] - corners[j * width];
    corners += height * stride;
  }
  const auto block = [&](int i, int j) { return strips[i + 1][j] - strips[i][j]; };
  const auto bit = [&, middle = block(1, 1)](int i, int j) { return int(block(i, j) >= middle); };
  const int word = bit(0, 0) << 2 | bit(0, 1) << 1 | bit(0, 2);
  const int place = bit(1, 2) << 4 | bit(2, 2) << 3 | bit(2, 1) << 2 | bit(2, 0) << 1 | bit(1, 0);
  return stump.values[~stump.patterns[word] >> place & 1];
}

}  // namespace

LbpCascade::LbpCascade(int window, std::vector<Stage> stages)
    : window_(window), stages_(std::move(stages)) {
  require(window > 0 && window <= 128 && stages_.size() < 256, "the cascade has the wrong size");
  for (const Stage& stage : stages_) {
    for (const Stump& stump : stage.stumps) {
      const auto [x, y, width, height] = stump.block;
      require(std::min({x, y, width, height}) >= 0 && std::max({x, y, width, height}) < window &&
                  x + 3 * width <= window && y + 3 * height <= window,
              "a feature lies outside the window");
    }
  }
}

void LbpCascade::scan(View<const float> pixels, Index stride, View<std::uint8_t> out) const {
  require(stride > 0 && (out.rows - 1) * stride + window_ <= pixels.rows &&
              (out.cols - 1) * stride + window_ <= pixels.cols,
          "a window lies outside the pixels");
  const Matrix<std::uint32_t> sums = running_sums(pixels);
  std::vector<Index> alive;
  for (Index i = 0; i < out.rows; ++i) {
    // A row of windows goes through each stage together, so that no branch depends on a window.
    alive.clear();
    for (Index j = 0; j < out.cols; ++j) {
      out[i][j] = 0;
      if (!std::signbit(pixels[i * stride + window_ / 2][j * stride + window_ / 2]))
        alive.push_back(j);
    }
    for (const Stage& stage : stages_) {
      std::size_t kept = 0;
      for (const Index j : alive) {
        float total = 0;
        for (const Stump& stump : stage.stumps)
          total += value_of(stump, sums[i * stride] + j * stride, sums.stride);
        const bool passes = total >= stage.threshold - 1e-5f;
        out[i][j] += passes;
        alive[kept] = j;
        kept += passes;
      }
      alive.resize(kept);
    }
  }
}

}  // namespace hybridcc::pictures
