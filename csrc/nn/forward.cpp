#include "nn/forward.hpp"

#include <numeric>
#include <optional>

#include "nn/inputs.hpp"
#include "nn/int8_layer.hpp"

namespace hybridcc::nn {

Layer::Layer(View<const float> w, simd::Activation kind, View<const float> g, View<const float> o)
    : weights(w), gain(g), offset(o), activation(kind) {
  require(g.rows == 1 && o.rows == 1 && g.cols == w.cols && o.cols == w.cols,
          "a layer needs one gain and one offset for each unit");
}

namespace {

// fill(rows, next, to, lines) writes the first `width` values of some rows, and lists the cache
// lines of the next ones in at most `lines_a_row` places each.
template <class Fill>
void run_layers(const simd::Kernels& kernels, const Context& context, Index width,
                Index lines_a_row, std::span<const Layer* const> layers, View<float> out,
                Fill fill) {
  const Index total = out.rows;
  require(!layers.empty() && out.cols == layers.back()->weights.cols,
          "the output has the wrong shape");
  double flops = 0;
  for (const Layer* layer : layers) {
    require(layer->weights.rows == width, "a layer does not fit what precedes it");
    flops += 2.0 * total * width * layer->weights.count * kPanel;
    width += layer->weights.cols;
  }

  const Index group = std::min(kGroup, total);
  Team team(context, flops, ceil_div(total, kGroup));
  // A layer writes whole panels. The next one overwrites the excess, and the last has room for it.
  const Matrix<float> values = padded(team.size() * group, width + kPanel);
  const Matrix<const void*> lines(team.size(), group * lines_a_row);
  std::atomic<Index> claimed{0};
  const auto claim = [&] {
    const Index first = std::min(claimed.fetch_add(group), total);
    return Range{first, std::min(first + group, total)};
  };
  team.run([&](int thread) {
    const View<float> mine{values[thread * group], group, values.cols, values.stride};
    for (Range next = claim(); next.size() > 0 && team.carry_on();) {
      const Range rows = std::exchange(next, claim());
      simd::Lookahead ahead = fill(rows, next, mine, lines[thread]);
      for (const Layer* layer : layers) {
        const Panels& w = layer->weights;
        kernels.apply({as_left(mine), w.grid(), rows.size(), w.rows, w.count, &ahead},
                      layer->activation, layer->gain.grid().data, layer->offset.grid().data,
                      as_grid(mine, 0, w.rows));
      }
      for (Index i = 0; i < rows.size(); ++i)
        std::copy_n(mine[i] + width - out.cols, out.cols, out[rows.begin + i]);
    }
  });
}

}  // namespace

void forward(const simd::Kernels& kernels, const Context& context, const Features& features,
             RowNumbers rows, std::span<const Layer* const> layers, View<float> out) {
  require(out.rows == std::ssize(rows), "the output has the wrong shape");
  features.check(rows);
  run_layers(kernels, context, features.width(), features.lines_a_row(), layers, out,
             [&](Range some, Range next, View<float> to, const void** lines) {
               features.gather(take(rows, some.begin, some.size()), to);
               return features.lookahead(take(rows, next.begin, next.size()), lines);
             });
}

template <class T>
void predict(const simd::Kernels& kernels, const Context& context, View<const T> table,
             const simd::Columns& columns, std::span<const Layer* const> layers, View<float> out) {
  require(out.rows == table.rows && columns.count == table.cols, "the table has the wrong shape");
  run_layers(kernels, context, 1 + table.cols, table.cols / 8 + 1, layers, out,
             [&](Range some, Range next, View<float> to, const void** lines) {
               for (Index i = 0; i < some.size(); ++i) {
                 to[i][0] = 1;
                 of_type<T>(kernels).scale(table[some.begin + i], columns, to[i] + 1);
               }
               return lookahead(table, next, lines);
             });
}

template void predict(const simd::Kernels&, const Context&, View<const float>, const simd::Columns&,
                      std::span<const Layer* const>, View<float>);
template void predict(const simd::Kernels&, const Context&, View<const double>,
                      const simd::Columns&, std::span<const Layer* const>, View<float>);

template <class Out>
void freeze(const simd::Kernels& kernels, const Context& context, const Features& features,
            Index first, const Layer& layer, View<Out> out) {
  constexpr bool kQuantised = !std::is_same_v<Out, float>;
  const Panels& w = layer.weights;
  require(w.rows == features.width() && out.cols == w.cols + kQuantised && first >= 0 &&
              first + out.rows <= features.rows(),
          "the layer or the output does not fit the features");
  Team team(context, 2.0 * out.rows * w.rows * w.cols);
  std::optional<Int8Layer> bytes;
  if (features.quantised()) {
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
    for (Index done = all.begin; done < all.end && team.carry_on(); done += kGroup) {
      const RowNumbers rows = take(numbers, done, std::min(kGroup, all.end - done));
      const Index count = std::ssize(rows);
      simd::Lookahead ahead =
          features.lookahead(take(numbers, done + kGroup, kGroup), lines[thread]);
      if (bytes) {
        bytes->forward(thread, features, rows, 0, layer.activation, as_grid(values, mine),
                       as_grid(slopes, mine), &ahead);
      } else {
        features.gather(rows, inputs, mine);
        kernels.activate({as_left(inputs, mine), w.grid(), count, w.rows, w.count, &ahead},
                         layer.activation, as_grid(values, mine), as_grid(slopes, mine));
      }
      for (Index i = 0; i < count; ++i) {
        float* row = values[mine + i];
#pragma omp simd
        for (Index j = 0; j < w.cols; ++j) row[j] = row[j] * gain[j] + offset[j];
        if constexpr (kQuantised) {
          kernels.quantise(row, w.cols, out[done + i]);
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
