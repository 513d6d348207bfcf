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

RoundedLayer::RoundedLayer(const simd::Kernels& kernels, const Layer& layer)
    : exact(&layer),
      bias(1, layer.weights.cols),
      words(ceil_div(layer.weights.rows - 1, 4), layer.weights.cols),
      scales(1, words.count * kPanel),
      sums(1, scales.cols) {
  const Panels& w = layer.weights;
  for (Index j = 0; j < w.cols; ++j) bias.at(0, j) = w.at(0, j);
  kernels.round_to_quads(w.grid(1), nullptr, w.rows - 1, w.count,
                         {words.grid(), scales.data, sums.data});
}

namespace {

// The number of values that a row has in the end, and the flops that it takes.
std::pair<Index, double> measure(Index width, std::span<const Layer* const> layers, Index outputs) {
  require(!layers.empty() && outputs == layers.back()->weights.cols,
          "the output has the wrong shape");
  double flops = 0;
  for (const Layer* layer : layers) {
    require(layer->weights.rows == width, "a layer does not fit what precedes it");
    flops += 2.0 * width * layer->weights.count * kPanel;
    width += layer->weights.cols;
  }
  return {width, flops};
}

// Takes groups of rows to `out`, which gets the last of their `width` values.
//
// fill(rows, next, to, lines) writes their first values, and lists the cache lines of the next rows
// in at most `lines_a_row` places each. apply(thread, rows, values, lookahead) adds the rest.
template <class Fill, class Apply>
void each_group(Team& team, Index width, Index lines_a_row, View<float> out, Fill fill,
                Apply apply) {
  const Index total = out.rows, group = std::min(kGroup, total);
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
      apply(thread, rows, mine, &ahead);
      for (Index i = 0; i < rows.size(); ++i)
        std::copy_n(mine[i] + width - out.cols, out.cols, out[rows.begin + i]);
    }
  });
}

// Appends the layer's values to those that it reads.
void apply_layer(const simd::Kernels& kernels, const Layer& layer, View<float> values, Index rows,
                 simd::Lookahead* ahead) {
  const Panels& w = layer.weights;
  kernels.apply({as_left(values), w.grid(), rows, w.rows, w.count, ahead}, layer.activation,
                layer.gain.grid().data, layer.offset.grid().data, as_grid(values, 0, w.rows));
}

template <class Fill>
void run_layers(const simd::Kernels& kernels, const Context& context, Index inputs,
                Index lines_a_row, std::span<const Layer* const> layers, View<float> out,
                Fill fill) {
  const auto [width, flops] = measure(inputs, layers, out.cols);
  Team team(context, flops * out.rows, ceil_div(out.rows, kGroup));
  each_group(team, width, lines_a_row, out, fill,
             [&](int, Range rows, View<float> values, simd::Lookahead* ahead) {
               for (const Layer* layer : layers)
                 apply_layer(kernels, *layer, values, rows.size(), ahead);
             });
}

// A `fill` that scales the rows of a table.
template <class T>
struct Scaled {
  Index lines_a_row() const { return table.cols / 8 + 1; }

  simd::Lookahead operator()(Range some, Range next, View<float> to, const void** lines) const {
    for (Index i = 0; i < some.size(); ++i) {
      to[i][0] = 1;
      scaler.apply(kernels, table[some.begin + i], to[i] + 1);
    }
    return lookahead(table, next, lines);
  }

  const simd::Kernels& kernels;
  View<const T> table;
  const Scaler& scaler;
};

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
             const Scaler& scaler, std::span<const Layer* const> layers, View<float> out) {
  require(out.rows == table.rows && scaler.columns() == table.cols,
          "the table has the wrong shape");
  const Scaled<T> scaled{kernels, table, scaler};
  run_layers(kernels, context, 1 + scaler.inputs(), scaled.lines_a_row(), layers, out, scaled);
}

template <class T>
void estimate(const simd::Kernels& kernels, const Context& context, View<const T> table,
              const Scaler& scaler, std::span<const RoundedLayer> hidden, const Layer& output,
              View<float> out, std::span<float> steps) {
  require(out.rows == table.rows && scaler.columns() == table.cols &&
              std::ssize(steps) == out.rows && !hidden.empty(),
          "the table has the wrong shape");
  std::vector<const Layer*> exact;
  for (const RoundedLayer& layer : hidden) exact.push_back(layer.exact);
  exact.push_back(&output);
  const auto [width, flops] = measure(1 + scaler.inputs(), exact, out.cols);
  require(width <= kDeepestInt8, "there are too many inputs for bytes");
  Team team(context, flops * out.rows / 4, ceil_div(out.rows, kGroup));
  const Matrix<float> words = padded(team.size() * kGroup, width / 4 + 1);
  const Scaled<T> scaled{kernels, table, scaler};
  each_group(team, width, scaled.lines_a_row(), out, scaled,
             [&](int thread, Range rows, View<float> values, simd::Lookahead* ahead) {
               float* const own_steps = steps.data() + rows.begin;
               for (const RoundedLayer& layer : hidden) {
                 const Index count = layer.exact->weights.rows - 1, units = layer.words.cols;
                 // What follows a row's bytes meets weights of zero.
                 for (Index i = 0; i < rows.size(); ++i) {
                   auto* bytes = reinterpret_cast<std::uint8_t*>(words[thread * kGroup + i]);
                   kernels.quantise(values[i] + 1, count, bytes);
                   own_steps[i] = step_of(bytes[count]);
                 }
                 kernels.activate_int8({as_left(words, thread * kGroup), layer.words.grid(),
                                        rows.size(), layer.words.rows, layer.words.count, ahead},
                                       own_steps, {{}, layer.scales.data, layer.sums.data},
                                       layer.bias.grid().data, layer.exact->activation,
                                       as_grid(values, 0, 1 + count), {});
                 const float *gain = layer.exact->gain.grid().data,
                             *offset = layer.exact->offset.grid().data;
                 for (Index i = 0; i < rows.size(); ++i) {
                   float* row = values[i] + 1 + count;
#pragma omp simd
                   for (Index j = 0; j < units; ++j) row[j] = row[j] * gain[j] + offset[j];
                 }
               }
               apply_layer(kernels, output, values, rows.size(), ahead);
             });
}

template void predict(const simd::Kernels&, const Context&, View<const float>, const Scaler&,
                      std::span<const Layer* const>, View<float>);
template void predict(const simd::Kernels&, const Context&, View<const double>, const Scaler&,
                      std::span<const Layer* const>, View<float>);
template void estimate(const simd::Kernels&, const Context&, View<const float>, const Scaler&,
                       std::span<const RoundedLayer>, const Layer&, View<float>, std::span<float>);
template void estimate(const simd::Kernels&, const Context&, View<const double>, const Scaler&,
                       std::span<const RoundedLayer>, const Layer&, View<float>, std::span<float>);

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
