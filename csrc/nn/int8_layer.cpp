#include "nn/int8_layer.hpp"

namespace hybridcc::nn {
namespace {

// All but the bias, and then zeros up to a whole word.
Matrix<float> without_bias(View<const float> weights) {
  Matrix<float> rest(round_up(weights.rows - 1, 4), weights.cols);
  for (Index i = 1; i < weights.rows; ++i) std::copy_n(weights[i], weights.cols, rest[i - 1]);
  return rest;
}

}  // namespace

Int8Layer::Own::Own(Index chunks, Index quads, Index units)
    : rows(kGathered, 4 * kPanel * chunks),
      deltas(quads, units),
      scales(4, deltas.count * kPanel),
      sums(3, scales.cols) {}

Int8Layer::Int8Layer(const simd::Kernels& kernels, View<const float> weights, Index batch,
                     int threads)
    : kernels_(kernels),
      inputs_(weights.rows - 1),
      words_(ceil_div(inputs_, 4)),
      chunks_(ceil_div(inputs_ + 4, 4 * kPanel)),
      quads_(ceil_div(batch, 4)),
      bias_({weights.data, 1, weights.cols, weights.stride}),
      weights_(without_bias(weights)),
      rounded_(words_, weights.cols),
      planes_(chunks_, 4 * kPanel * quads_),
      row_scales_(1, batch) {
  require(inputs_ <= kDeepestInt8 && batch <= kDeepestInt8,
          "there are too many inputs or rows for bytes");
  for (int i = 0; i < threads; ++i) threads_.emplace_back(chunks_, quads_, weights.cols);
  round();
}

void Int8Layer::round() {
  for (Own& own : threads_) {
    kernels_.round_to_quads(weights_.weights.grid(), nullptr, 4 * words_, rounded_.count,
                            {rounded_.grid(), own.scales[kWeights], own.sums[kWeights]});
    for (Index j = 0; j < own.scales.cols; ++j)
      own.scales[kTop][j] = own.scales[kWeights][j] * simd::kLargestQuad;
    own.stale = false;
  }
}

void Int8Layer::forward(int thread, const Features& features, RowNumbers rows, Index first,
                        simd::Activation activation, simd::Grid values, simd::Grid slopes,
                        simd::Lookahead* lookahead) {
  Own& own = threads_[thread];
  if (std::exchange(own.stale, false)) {
    for (Index j = 0; j < own.scales.cols; ++j) {
      own.sums[kWeights][j] = 0, own.scales[kTop][j] = 0;
      for (const Own& other : threads_) {
        own.sums[kWeights][j] += other.sums[kShare][j];
        own.scales[kTop][j] = std::max(own.scales[kTop][j], other.scales[kShare][j]);
      }
    }
  }
  float steps[kGathered];
  for (Index done = 0; done < std::ssize(rows); done += kGathered) {
    const Index count = std::min(kGathered, std::ssize(rows) - done);
    for (Index i = 0; i < count; ++i) steps[i] = features.gather(rows[done + i], own.rows[i]);
    if (quads_ > 0) {
      std::copy_n(steps, count, row_scales_[0] + first + done);
      kernels_.interleave(own.rows.data, ceil_div(count, 4), chunks_,
                          {planes_.data + (first + done) * kPanel, planes_.stride});
    }
    const simd::Left words{reinterpret_cast<const float*>(own.rows.data), own.rows.stride / 4, 1};
    kernels_.activate_int8({words, rounded_.grid(), count, words_, rounded_.count, lookahead},
                           steps, {{}, own.scales[kWeights], own.sums[kWeights]},
                           bias_.weights.grid().data, activation, values, slopes);
    values.data += count * values.row_step, slopes.data += count * slopes.row_step;
  }
}

simd::Int8Gradient Int8Layer::gradient(int thread, Index batch, simd::Lookahead* lookahead) const {
  const Own& own = threads_[thread];
  const Range mine = split(words_, thread, std::ssize(threads_));
  return {{planes_.data, planes_.stride},
          {own.deltas.grid(), own.scales[kDeltas], own.sums[kDeltas]},
          mine.begin,
          mine.end,
          ceil_div(batch, 4),
          rounded_.count,
          lookahead};
}

simd::Int8Gradient Int8Layer::rounded_gradient(int thread, Index batch, simd::Grid deltas,
                                               simd::Lookahead* lookahead) const {
  const simd::Int8Gradient found = gradient(thread, batch, lookahead);
  kernels_.round_to_quads(deltas, row_scales_.data, batch, rounded_.count, found.deltas);
  return found;
}

void Int8Layer::descend(int thread, const simd::Int8Gradient& product, simd::Grid sums,
                        const simd::Step& step) {
  Own& own = threads_[thread];
  // The new weights are rounded as they are made, so their scale comes from the old ones.
  for (Index j = 0; j < own.scales.cols; ++j) {
    own.scales[kWeights][j] =
        (own.scales[kTop][j] + step.rate * 0.01f + 1e-20f) * (1.02f / simd::kLargestQuad);
    own.scales[kShare][j] = 0;
  }
  kernels_.descend_int8({product,
                         sums,
                         {rounded_.grid(), own.scales[kWeights], own.sums[kShare]},
                         weights_.weights.grid(),
                         weights_.mean.grid().data,
                         weights_.square.grid().data,
                         own.scales[kShare]},
                        step);
  own.stale = true;
}

void Int8Layer::update(int thread, Index batch, simd::Grid deltas, const simd::Step& step,
                       simd::Lookahead* lookahead) {
  descend(thread, rounded_gradient(thread, batch, deltas, lookahead), {}, step);
  if (thread == 0) bias_.update(kernels_, {kOnes, deltas, 1, batch, rounded_.count}, step, 0, 0);
}

void Int8Layer::add_gradient(int thread, Index batch, simd::Grid deltas, float scale,
                             simd::Grid sums, simd::Lookahead* lookahead) {
  kernels_.add_gradient_int8(rounded_gradient(thread, batch, deltas, lookahead), scale,
                             from(sums, 1, 0));
  if (thread == 0) kernels_.add_gradient({kOnes, deltas, 1, batch, rounded_.count}, scale, sums);
}

void Int8Layer::update_from(int thread, simd::Grid sums, const simd::Step& step) {
  descend(thread, gradient(thread, 0, nullptr), from(sums, 1, 0), step);
  if (thread == 0) bias_.update_from(kernels_, sums, {0, 1}, {0, rounded_.count}, step);
}

std::vector<std::span<float>> Int8Layer::runs() const {
  std::vector<std::span<float>> all;
  for (Index panel = 0; panel < rounded_.count; ++panel) {
    for (const Panels* w : {&bias_.weights, &weights_.weights})
      all.emplace_back(w->grid(0, panel).data, w->rows * kPanel);
  }
  return all;
}

void Int8Layer::copy_to(View<float> weights) const {
  bias_.weights.copy_to(weights);
  weights_.weights.copy_to({weights[1], inputs_, weights.cols, weights.stride});
}

}  // namespace hybridcc::nn
