#include "nn/forward.hpp"

#include <numeric>
#include <optional>

#include "nn/byte_layer.hpp"

namespace hybridcc::nn {

Layer::Layer(View<const float> w, simd::Activation kind, View<const float> g, View<const float> o)
    : weights(w), gain(g), offset(o), activation(kind) {
  require(g.rows == 1 && o.rows == 1 && g.cols == w.cols && o.cols == w.cols,
          "a layer needs one gain and one offset for each unit");
}

void forward(const simd::Kernels& kernels, const Context& context, const Features& features,
             RowNumbers rows, std::span<const Layer* const> layers, View<float> out) {
  const Index total = std::ssize(rows);
  require(!layers.empty() && out.rows == total && out.cols == layers.back()->weights.cols,
          "the output has the wrong shape");
  features.check(rows);
  Index width = features.width();
  double flops = 0;
  for (const Layer* layer : layers) {
    require(layer->weights.rows == width, "a layer does not fit what precedes it");
    flops += 2.0 * total * width * layer->weights.count * kPanel;
    width += layer->weights.cols;
  }

  Team team(context, flops);
  const Index group = std::min(kGroup, total);
  // A layer writes whole panels. The next one overwrites the excess, and the last has room for it.
  const Matrix<float> values = padded(team.size() * group, width + kPanel);
  const Matrix<const void*> lines(team.size(), group * features.lines_a_row());
  std::atomic<Index> claimed{0};
  team.run([&](int thread) {
    const Index mine = thread * group;
    Index next = claimed.fetch_add(group);
    while (next < total && team.carry_on(thread)) {
      const Index first = std::exchange(next, claimed.fetch_add(group));
      const Index count = std::min(group, total - first);
      features.gather(take(rows, first, count), values, mine);
      simd::Lookahead lookahead = features.lookahead(take(rows, next, group), lines[thread]);
      for (const Layer* layer : layers) {
        const Panels& w = layer->weights;
        kernels.apply({as_left(values, mine), w.grid(), count, w.rows, w.count, &lookahead},
                      layer->activation, layer->gain.grid().data, layer->offset.grid().data,
                      as_grid(values, mine, w.rows));
      }
      for (Index i = 0; i < count; ++i)
        std::copy_n(values[mine + i] + width - out.cols, out.cols, out[first + i]);
    }
  });
}

template <class Out>
void freeze(const simd::Kernels& kernels, const Context& context, const Features& features,
            Index first, const Layer& layer, View<Out> out) {
  constexpr bool kCompact = !std::is_same_v<Out, float>;
  const Panels& w = layer.weights;
  require(w.rows == features.width() && out.cols == w.cols + kCompact && first >= 0 &&
              first + out.rows <= features.rows(),
          "the layer or the output does not fit the features");
  Team team(context, 2.0 * out.rows * w.rows * w.cols);
  std::optional<ByteLayer> bytes;
  if (features.compact()) {
    const Matrix<float> weights(w.rows, w.cols);
    w.copy_to(weights);
    bytes.emplace(kernels, weights, 0, team.size());
  }
  const Matrix<float> inputs = padded(bytes ? 0 : team.size() * kGroup, w.rows);
  const Matrix<float> values = padded(team.size() * kGroup, w.cols),
                      slopes = padded(values.rows, w.cols);
  const Matrix<const void*> lines(team.size(), kGroup * features.lines_a_row());
  std::vector<std::int64_t> numbers(out.rows);
  std::iota(numbers.begin(), numbers.end(), first);
  const float *gain = layer.gain.grid().data, *offset = layer.offset.grid().data;
  team.run([&](int thread) {
    const Range all = split(out.rows, thread, team.size());
    const Index mine = thread * kGroup;
    for (Index done = all.begin; done < all.end && team.carry_on(thread); done += kGroup) {
      const RowNumbers rows = take(numbers, done, std::min(kGroup, all.end - done));
      const Index count = std::ssize(rows);
      simd::Lookahead lookahead =
          features.lookahead(take(numbers, done + kGroup, kGroup), lines[thread]);
      if (bytes) {
        bytes->forward(thread, features, rows, 0, layer.activation, as_grid(values, mine),
                       as_grid(slopes, mine), &lookahead);
      } else {
        features.gather(rows, inputs, mine);
        kernels.activate({as_left(inputs, mine), w.grid(), count, w.rows, w.count, &lookahead},
                         layer.activation, as_grid(values, mine), as_grid(slopes, mine));
      }
      for (Index i = 0; i < count; ++i) {
        float* row = values[mine + i];
#pragma omp simd
        for (Index j = 0; j < w.cols; ++j) row[j] = row[j] * gain[j] + offset[j];
        if constexpr (kCompact) {
          kernels.compact(row, w.cols, out[done + i]);
        } else {
          std::copy_n(row, w.cols, out[done + i]);
        }
      }
    }
  });
}

template void freeze(const simd::Kernels&, const Context&, const Features&, Index, const Layer&,
                     View<float>);
template void freeze(const simd::Kernels&, const Context&, const Features&, Index, const Layer&,
                     View<std::uint8_t>);

}  // namespace hybridcc::nn
