#include "nn/binarise.hpp"

#include <array>
#include <cmath>
#include <vector>

namespace hybridcc::nn {
namespace {

constexpr Index kLevels = 256, kMostTiles = 8, kLeastSide = 4;
using Mapping = std::array<float, kLevels>;

// One direction of the grid of tiles.
struct Axis {
  explicit Axis(Index pixels)
      : length(pixels), tiles(std::clamp<Index>(pixels / kLeastSide, 1, kMostTiles)) {
    for (Index i = 0; i < length; ++i) {
      const double at = std::clamp((i + 0.5) * tiles / length - 0.5, 0.0, tiles - 1.0);
      blends.push_back({Index(at), Index(std::ceil(at)), float(at - std::floor(at))});
    }
  }

  Range tile(Index number) const { return split(length, number, tiles); }

  // The tiles whose centres lie on either side of a pixel, and the second one's share.
  struct Blend {
    Index first, second;
    float share;
  };
  Index length, tiles;
  std::vector<Blend> blends;
};

// What is clipped from the histogram is spread over all levels.
Mapping equalise(View<const std::uint8_t> levels, Range rows, Range cols, float clip) {
  Mapping counts{};
  for (Index y = rows.begin; y < rows.end; ++y) {
    for (Index x = cols.begin; x < cols.end; ++x) ++counts[levels[y][x]];
  }
  const float pixels = float(rows.size() * cols.size());
  const float most = std::max(1.0f, std::floor(clip * pixels / kLevels));
  float kept = 0;
  for (float& count : counts) count = kept += std::min(count, most);
  for (int level = 0; level < kLevels; ++level) {
    counts[level] = (counts[level] + (pixels - kept) * float(level + 1) / kLevels) * (255 / pixels);
  }
  return counts;
}

}  // namespace

void binarise(const Context& context, View<const float> images, Index width, float clip,
              View<std::uint64_t> out) {
  require(width > 0 && images.cols > 0 && images.cols % width == 0 && out.rows == images.rows &&
              out.cols == ceil_div(images.cols, 64),
          "the width or the output does not fit the images");
  const Axis down(images.cols / width), across(width);
  run_tasks(context, images.rows, 300.0 * images.rows * images.cols, [&](Index i, const Context&) {
    const auto [low, high] = std::ranges::minmax(std::span(images[i], images.cols));
    const double stretch = high > low ? 255 / (double(high) - low) : 0;
    const Matrix<std::uint8_t> levels(down.length, width);
    for (Index j = 0; j < images.cols; ++j) {
      levels.data[j] = std::uint8_t((double(images[i][j]) - low) * stretch + 0.5);
    }
    std::vector<Mapping> mappings;
    for (Index y = 0; y < down.tiles; ++y) {
      for (Index x = 0; x < across.tiles; ++x) {
        mappings.push_back(equalise(levels, down.tile(y), across.tile(x), clip));
      }
    }
    std::fill_n(out[i], out.cols, 0);
    for (Index y = 0, j = 0; y < down.length; ++y) {
      for (const Axis::Blend& x : across.blends) {
        const auto along = [&](Index row) {
          const float first = mappings[row * across.tiles + x.first][levels.data[j]];
          return first +
                 x.share * (mappings[row * across.tiles + x.second][levels.data[j]] - first);
        };
        const float upper = along(down.blends[y].first), lower = along(down.blends[y].second);
        out[i][j / 64] |= std::uint64_t(upper + down.blends[y].share * (lower - upper) > 127.5f)
                          << j % 64;
        ++j;
      }
    }
  });
}

}  // namespace hybridcc::nn
