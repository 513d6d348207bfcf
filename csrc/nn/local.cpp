#include "nn/local.hpp"

#include <utility>

namespace hybridcc::nn {
namespace {

// Threads share the rows in whole groups, so the sums have the same bits on any number of threads.
constexpr Index kRows = 64;

// Calls visit(place in the window, place in the image, length) for each line that lies inside.
template <class Visit>
void each_line(const Tiling& t, Index window, Visit visit) {
  const Index top = window / t.across() * t.step - t.margin;
  const Index left = window % t.across() * t.step - t.margin, channels = t.image.channels;
  const Index first = std::max<Index>(left, 0), last = std::min(left + t.width, t.image.width);
  for (Index y = std::max<Index>(top, 0); y < std::min(top + t.height, t.image.height); ++y) {
    visit(((y - top) * t.width + first - left) * channels, (y * t.image.width + first) * channels,
          (last - first) * channels);
  }
}

// One window of some images, each as a row after the constant 1.
class Patches {
 public:
  explicit Patches(const Tiling& tiling, Index rows)
      : tiling_(tiling), rows_(padded(std::min(rows, kRows), kPanel + tiling.depth())) {
    for (Index i = 0; i < rows_.rows; ++i) rows_[i][kPanel - 1] = 1;
  }

  void cut(View<const float> images, Range rows, Index window) const {
    Index inside = 0;
    each_line(tiling_, window, [&](Index, Index, Index length) { inside += length; });
    for (Index i = 0; i < rows.size() && inside < tiling_.depth(); ++i) {
      std::fill_n(rows_[i] + kPanel, tiling_.depth(), 0.0f);
    }
    each_line(tiling_, window, [&](Index to, Index from, Index length) {
      for (Index i = 0; i < rows.size(); ++i) {
        std::copy_n(images[rows.begin + i] + from, length, rows_[i] + kPanel + to);
      }
    });
  }

  simd::Left left() const { return as_left(rows_, 0, kPanel - 1); }
  simd::Left flipped() const { return transposed(rows_, kPanel - 1); }

 private:
  Tiling tiling_;
  Matrix<float> rows_;
};

// The first row of a window's weights.
Index first_row(const LocalLayer& layer, Index window) {
  const Index rows = 1 + layer.tiling.depth();
  return layer.weights.rows == rows ? 0 : window * rows;
}

void check(const LocalLayer& layer, View<const float> inputs, View<const float> values,
           View<const float> slopes) {
  const Tiling& t = layer.tiling;
  require(t.step > 0 && t.margin >= 0 && t.image.channels > 0 && t.margin < t.height &&
              t.margin < t.width && t.height <= t.image.height + 2 * t.margin &&
              t.width <= t.image.width + 2 * t.margin && inputs.cols == t.image.size(),
          "the windows do not fit the images");
  const Index rows = layer.weights.rows, units = layer.weights.cols;
  require((rows == 1 + t.depth() || rows == (1 + t.depth()) * t.count()) && units % kPanel == 0,
          "the weights do not fit the windows");
  require(values.rows == inputs.rows && values.cols == t.count() * units &&
              slopes.rows == values.rows && slopes.cols == values.cols,
          "the values do not fit the layer");
}

double flops(const LocalLayer& layer, Index rows) {
  return 2.0 * rows * layer.tiling.count() * layer.tiling.depth() * layer.weights.cols;
}

// Calls visit(window, rows) for one thread's rows. Shared weights stay in the cache anyway, so the
// images are kept there; otherwise a window's weights are.
template <class Visit>
void each_tile(const LocalLayer& layer, Range mine, Visit visit) {
  const Index windows = layer.tiling.count(), groups = ceil_div(mine.size(), kRows);
  const bool shared = first_row(layer, 1) == 0;
  for (Index tile = 0; tile < windows * groups; ++tile) {
    const Index row = mine.begin + kRows * (shared ? tile / windows : tile % groups);
    visit(shared ? tile % windows : tile / groups, Range{row, std::min(row + kRows, mine.end)});
  }
}

simd::Grid grid_of(const void* data, Index stride) {
  return {static_cast<float*>(const_cast<void*>(data)), stride, kPanel};
}

// What one thread needs for the backward pass.
struct Backward {
  Backward(const LocalLayer& layer, Index rows, bool to_inputs, bool own_sums)
      : patches(layer.tiling, rows),
        deltas(padded(kRows, layer.weights.cols)),
        patch_deltas(padded(to_inputs ? kRows : 0, layer.tiling.depth())),
        flipped(to_inputs ? layer.weights.cols : 0, layer.tiling.depth()),
        sums(own_sums ? layer.weights.rows : 0, layer.weights.cols) {}

  void flip(View<const float> weights, Index first) {
    if (std::exchange(flipped_from, first) == first) return;
    for (Index i = 0; i < flipped.cols; i += kPanel) {
      for (Index unit = 0; unit < flipped.rows; ++unit) {
        float* to = &flipped.at(unit, i);
        for (Index k = 0; k < std::min(kPanel, flipped.cols - i); ++k) {
          to[k] = weights[first + 1 + i + k][unit];
        }
      }
    }
  }

  Patches patches;
  Matrix<float> deltas, patch_deltas;
  Panels flipped;
  Index flipped_from = -1;
  Matrix<std::int32_t> sums;
};

}  // namespace

void local_forward(const simd::Kernels& kernels, const Context& context, const LocalLayer& layer,
                   View<const float> inputs, View<float> values, View<float> slopes) {
  check(layer, inputs, values, slopes);
  const Index units = layer.weights.cols;
  Team team(context, flops(layer, inputs.rows), ceil_div(inputs.rows, kRows));
  std::vector<Patches> scratch;
  for (int thread = 0; thread < team.size(); ++thread) {
    scratch.emplace_back(layer.tiling, inputs.rows);
  }
  team.run([&](int thread) {
    each_tile(layer, split(inputs.rows, thread, team.size(), kRows), [&](Index window, Range rows) {
      scratch[thread].cut(inputs, rows, window);
      kernels.activate(
          {scratch[thread].left(), grid_of(layer.weights[first_row(layer, window)], units),
           rows.size(), 1 + layer.tiling.depth(), units / kPanel},
          layer.activation, as_grid(values, rows.begin, window * units),
          as_grid(slopes, rows.begin, window * units));
    });
  });
}

void local_backward(const simd::Kernels& kernels, const Context& context, const LocalLayer& layer,
                    View<const float> inputs, View<const float> deltas, View<const float> slopes,
                    View<std::int32_t> gradient, View<float> input_deltas) {
  check(layer, inputs, deltas, slopes);
  const Index units = layer.weights.cols;
  const bool to_inputs = input_deltas.rows > 0;
  require(
      gradient.rows == layer.weights.rows && gradient.cols == units &&
          (!to_inputs || (input_deltas.rows == inputs.rows && input_deltas.cols == inputs.cols)),
      "the derivatives do not fit the layer");
  Team team(context, 2 * flops(layer, inputs.rows), ceil_div(inputs.rows, kRows));
  std::vector<Backward> scratch;
  for (int thread = 0; thread < team.size(); ++thread) {
    scratch.emplace_back(layer, inputs.rows, to_inputs, thread > 0);
  }
  std::fill_n(gradient.data, gradient.rows * units, 0);

  const auto own_rows = [&](int thread) {
    Backward& own = scratch[thread];
    const View<std::int32_t> sums = thread ? own.sums : gradient;
    const Range mine = split(inputs.rows, thread, team.size(), kRows);
    if (to_inputs) std::fill_n(input_deltas[mine.begin], mine.size() * inputs.cols, 0.0f);
    each_tile(layer, mine, [&](Index window, Range rows) {
      for (Index i = 0; i < rows.size(); ++i) {
        const float* delta = deltas[rows.begin + i] + window * units;
        const float* slope = slopes[rows.begin + i] + window * units;
        float* product = own.deltas[i];
#pragma omp simd
        for (Index unit = 0; unit < units; ++unit) product[unit] = delta[unit] * slope[unit];
      }
      const Index first = first_row(layer, window);
      own.patches.cut(inputs, rows, window);
      kernels.add_gradient({own.patches.flipped(), as_grid(own.deltas), 1 + layer.tiling.depth(),
                            rows.size(), units / kPanel},
                           simd::kGradientScale, grid_of(sums[first], units));
      if (!to_inputs) return;
      own.flip(layer.weights, first);
      kernels.assign(
          {as_left(own.deltas), own.flipped.grid(), rows.size(), units, own.flipped.count},
          as_grid(own.patch_deltas));
      each_line(layer.tiling, window, [&](Index from, Index to, Index length) {
        for (Index i = 0; i < rows.size(); ++i) {
          float* sum = input_deltas[rows.begin + i] + to;
          const float* more = own.patch_deltas[i] + from;
#pragma omp simd
          for (Index k = 0; k < length; ++k) sum[k] += more[k];
        }
      });
    });
  };
  team.lead([&] {
    team.each(own_rows);
    team.each([&](int thread) {
      const Range words = split(gradient.rows * units, thread, team.size(), kPanel);
      for (int other = 1; other < team.size(); ++other) {
        const std::int32_t* more = scratch[other].sums.data;
        for (Index i = words.begin; i < words.end; ++i) gradient.data[i] += std::uint32_t(more[i]);
      }
    });
  });
}

void descend(const simd::Kernels& kernels, const Context& context, const simd::Step& step,
             View<std::int32_t> gradient, View<float> weights, View<float> mean,
             View<float> square) {
  const Index size = weights.rows * weights.cols;
  require(size % kPanel == 0 && gradient.rows * gradient.cols == size &&
              mean.rows * mean.cols == size && square.rows * square.cols == size,
          "the gradient and the moments do not fit the weights");
  Team team(context, 100.0 * size);
  team.run([&](int thread) {
    const auto [first, last] = split(size, thread, team.size(), kPanel);
    kernels.descend_sums(grid_of(gradient.data + first, 0), 1, (last - first) / kPanel, step,
                         grid_of(weights.data + first, 0), mean.data + first, square.data + first);
  });
}

}  // namespace hybridcc::nn
