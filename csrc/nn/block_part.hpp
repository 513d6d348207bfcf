// One step of block training, for some of the units. Only for block.cpp.
#pragma once

#include <array>
#include <optional>

#include "nn/gradient.hpp"
#include "nn/int8_layer.hpp"

namespace hybridcc::nn::detail {

inline constexpr int kMostParts = 16;

// What is the same for every unit of a block.
struct Job {
  const simd::Kernels& kernels;
  const Features& features;
  const Goal& goal;
  View<const std::int64_t> batches;  // A row for each micro-batch.
  const BlockSettings& settings;
};

// Some of a block's units, trained by `threads` threads. They share the forward pass by rows and
// the update by weights, and neither split cuts a sum.
class Part {
 public:
  Part(const Job& job, const Block& block, int threads)
      : kernels_(job.kernels),
        features_(job.features),
        goal_(job.goal),
        batches_(job.batches),
        settings_(job.settings),
        block_(block),
        threads_(threads),
        units_(in_int8_ ? View<float>{} : block.units),
        output_(block.output),
        bias_(block.bias),
        output_transposed_(outputs_, block.units.cols),
        inputs_(padded(in_int8_ ? 0 : batch_, features_.width())),
        hidden_(padded(batch_, block.units.cols)),
        deltas_(batch_, block.units.cols),
        errors_(batch_, round_up(outputs_, kPanel)),
        frozen_(block.frozen_weights ? batch_ : 0, errors_.cols),
        sums_(2 * (batch_ + 1), errors_.cols),
        lines_(threads, (in_int8_ ? batch_ : kGathered) * features_.lines_a_row()),
        lookaheads_(threads) {
    if (in_int8_) int8_.emplace(kernels_, block.units, batch_, threads);
    for (Index panel = 0; panel < deltas_.count; ++panel) transpose_output(panel);
  }

  // These units' share of the outputs, in fixed point. One spare row follows. Batches take turns
  // with two arrays, so a part may start the next while others still read this one.
  View<std::int32_t> sums(Index turn) const {
    return {sums_[turn % 2 * (batch_ + 1)], batch_, sums_.cols, sums_.stride};
  }

  void write_back() const {
    int8_ ? int8_->copy_to(block_.units) : units_.weights.copy_to(block_.units);
    output_.weights.copy_to(block_.output);
    bias_.weights.copy_to(block_.bias);
  }

  void list_unit_weights(Averager::Runs& runs) const {
    if (int8_) std::ranges::copy(int8_->runs(), std::back_inserter(runs));
    const Panels& w = units_.weights;
    for (Index panel = 0; panel < w.count; ++panel) {
      runs.emplace_back(w.grid(0, panel).data, w.rows * kPanel);
    }
  }

  void list_output_weights(Averager::Runs& runs) const {
    const Panels& w = output_.weights;
    for (Index row = 0; row < w.rows; ++row) {
      for (Index j = 0; j < outputs_; j += kPanel) {
        runs.emplace_back(&w.at(row, j), std::min(kPanel, outputs_ - j));
      }
    }
  }

  std::span<float> bias() const { return {bias_.weights.grid().data, std::size_t(outputs_)}; }

  // Call after changing the weights from outside.
  void adopt(std::span<const float> new_bias) {
    for (Index j = 0; j < outputs_; ++j) bias()[j] = new_bias[j];
    if (int8_) int8_->round();
    for (Index panel = 0; panel < deltas_.count; ++panel) transpose_output(panel);
  }

  // `next` is the batch that this part will see after this one, if there is such a batch.
  void forward(int thread, Index turn, Index batch, Index next) {
    const Range rows = own_rows(thread);
    const RowNumbers mine = batch_rows(batch, rows);
    for (const auto row : mine) {  // find_errors will want these.
      if (!block_.frozen_weights) {
        __builtin_prefetch(block_.frozen_outputs[row]);
        __builtin_prefetch(block_.frozen_outputs[row] + outputs_ - 1);
      }
      __builtin_prefetch(goal_.labels.empty() ? static_cast<const void*>(goal_.values[row])
                                              : &goal_.labels[row]);
    }
    const View<std::int32_t> out = sums(turn);
    // Quantised rows are small enough to fetch a whole batch ahead.
    simd::Lookahead& lookahead = lookaheads_[thread].lines;
    if (int8_) lookahead = features_.lookahead(batch_rows(next, rows), lines_[thread]);
    for (Index done = 0; done < rows.size() || (int8_ && done == 0); done += kGathered) {
      const RowNumbers group = take(mine, done, kGathered);
      const Index first = rows.begin + done, count = std::ssize(group);
      if (int8_) {
        int8_->forward(thread, features_, group, first, simd::Activation::gelu,
                       as_grid(hidden_, first), deltas_.grid(first), &lookahead);
      } else if (block_.output.rows > 0 ||
                 block_.frozen_weights) {  // There may be more ranks than panels.
        features_.gather(group, inputs_, first);
        const bool last = done + count == rows.size();
        lookahead = features_.lookahead(
            last ? take(batch_rows(next, rows), 0, kGathered) : take(mine, done + count, kGathered),
            lines_[thread]);
        kernels_.activate({as_left(inputs_, first), units_.weights.grid(), count, inputs_.cols,
                           deltas_.count, &lookahead},
                          simd::Activation::gelu, as_grid(hidden_, first), deltas_.grid(first));
      }
      if (const Panels* w = block_.frozen_weights) {
        kernels_.assign({as_left(inputs_, first), w->grid(), count, w->rows, w->count},
                        as_grid(frozen_, first));
      }
      if (direct_) {
        std::fill_n(out[first], count * out.stride, 0);
        kernels_.add_fixed({as_left(inputs_, first, 1), output_.weights.grid(), count,
                            block_.output.rows, output_.weights.count, &lookahead},
                           out[first], out.stride);
      } else {
        kernels_.sum_panels({as_left(hidden_, first), output_.weights.grid(), count, hidden_.cols,
                             output_.weights.count},
                            out[first], out.stride);
      }
    }
  }

  // Leaves the loss's derivative by each output in errors_, and by each unit's sum in deltas_. The
  // outputs are the total of the sums of `parts`.
  void find_errors(int thread, Index turn, Index batch, std::span<const Part> parts) {
    const Range rows = own_rows(thread);
    const std::int64_t* numbers = batches_[batch];
    const std::int32_t* sums[kMostParts];
    for (std::size_t i = 0; i < parts.size(); ++i) sums[i] = parts[i].sums(turn)[rows.begin];
    const bool cached = !block_.frozen_weights;
    kernels_.finish({errors_[rows.begin], sums, std::ssize(parts), bias_.weights.grid().data,
                     cached ? block_.frozen_outputs.data : frozen_[rows.begin],
                     cached ? numbers + rows.begin : nullptr, block_.shrinkage, rows.size(),
                     outputs_, errors_.stride});
    if (goal_.labels.empty()) {
      for (Index i = rows.begin; i < rows.end; ++i) {
        for (Index j = 0; j < outputs_; ++j)
          errors_[i][j] = derivative(goal_.loss, errors_[i][j], goal_.values[numbers[i]][j]);
      }
    } else {
      kernels_.softmax(errors_[rows.begin], rows.size(), outputs_, errors_.stride,
                       goal_.smoothing / float(outputs_));
      for (Index i = rows.begin; i < rows.end; ++i)
        errors_[i][goal_.labels[numbers[i]]] -= 1 - goal_.smoothing;
    }
    kernels_.backpropagate({as_left(errors_, rows.begin), output_transposed_.grid(), rows.size(),
                            outputs_, deltas_.count},
                           deltas_.grid(rows.begin));
  }

  // Steps down the gradient of the latest batch.
  void update(int thread, Index step, Index steps) {
    const auto [inner, outer, plain] = rates(step, steps, 1.0f / float(batch_));
    if (int8_) int8_->update(thread, batch_, deltas_.grid(), inner, &lookaheads_[thread].lines);
    each_unit_product(thread, [&](const simd::Product& product, Index row, Index panel) {
      units_.update(kernels_, product, inner, row, panel);
    });
    output_.update(kernels_, output_product(thread), outer, own_output_rows(thread).begin, 0);
    if (thread == 0) bias_.update(kernels_, bias_product(), plain, 0, 0);
    transpose_own_output(thread);
  }

  // Adds that gradient to `sums` instead. Of a block's parts, only one may add the bias's.
  void add_gradient(int thread, float scale, const GradientGrids& sums, bool with_bias) {
    if (int8_) {
      int8_->add_gradient(thread, batch_, deltas_.grid(), scale, sums.units,
                          &lookaheads_[thread].lines);
    }
    each_unit_product(thread, [&](const simd::Product& product, Index row, Index panel) {
      kernels_.add_gradient(product, scale, from(sums.units, row, panel));
    });
    kernels_.add_gradient(output_product(thread), scale,
                          from(sums.output, own_output_rows(thread).begin, 0));
    if (thread == 0 && with_bias) kernels_.add_gradient(bias_product(), scale, sums.bias);
  }

  void update_from(int thread, Index step, Index steps, const GradientGrids& sums) {
    const auto [inner, outer, plain] = rates(step, steps, 1 / simd::kGradientScale);
    if (int8_) int8_->update_from(thread, sums.units, inner);
    each_unit_product(thread, [&](const simd::Product& p, Index row, Index panel) {
      units_.update_from(kernels_, sums.units, {row, row + p.rows}, {panel, panel + p.panels},
                         inner);
    });
    const Range panels{0, output_.weights.count};
    output_.update_from(kernels_, sums.output, own_output_rows(thread), panels, outer);
    if (thread == 0) bias_.update_from(kernels_, sums.bias, {0, 1}, panels, plain);
    transpose_own_output(thread);
  }

 private:
  // Rows gathered at once. They wait in L2 beside the weights, as do the next ones.
  static constexpr Index kGathered = kGroup / 2;

  RowNumbers batch_rows(Index batch, Range rows) const {
    if (batch >= batches_.rows) return {};
    return {batches_[batch] + rows.begin, std::size_t(rows.size())};
  }

  Range own_rows(int thread) const { return split(batch_, thread, threads_, kInt8Rows); }
  Range own_output_rows(int thread) const {
    return split(block_.output.rows, thread, threads_, kPanel);
  }

  // For the units, the output weights and the bias, which is not penalised.
  std::array<simd::Step, 3> rates(Index step, Index steps, float gradient_scale) const {
    const auto at = [&](float rate) {
      simd::Step found = settings_.descent.at(step, steps, 1, rate);
      found.gradient_scale = gradient_scale;
      return found;
    };
    const simd::Step outer = at(settings_.output_rate);
    simd::Step plain = outer;
    plain.ridge = 0, plain.keep = 1;
    return {at(settings_.unit_rate), outer, plain};
  }

  // Calls visit(product, row, panel) for this thread's tiles of the float units' gradient. Threads
  // share the features where there are enough of them, and otherwise the units.
  template <class Visit>
  void each_unit_product(int thread, Visit visit) const {
    const Index width = units_.weights.rows;
    const bool wide = width >= 4 * kGroup * threads_ || deltas_.count % threads_ != 0;
    const Range rows = wide ? split(width, thread, threads_, kStrip) : Range{0, width};
    const Range panels = wide ? Range{0, deltas_.count} : split(deltas_.count, thread, threads_);
    for (Index row = rows.begin; row < rows.end; row += kGroup) {
      visit({transposed(inputs_, row), deltas_.grid(0, panels.begin),
             std::min(kGroup, rows.end - row), batch_, panels.size()},
            row, panels.begin);
    }
  }

  simd::Product output_product(int thread) const {
    const Range rows = own_output_rows(thread);
    const simd::Left values =
        direct_ ? transposed(inputs_, 1 + rows.begin) : transposed(hidden_, rows.begin);
    return {values, as_grid(errors_), rows.size(), batch_, output_.weights.count};
  }

  simd::Product bias_product() const {
    return {kOnes, as_grid(errors_), 1, batch_, bias_.weights.count};
  }

  void transpose_own_output(int thread) {
    const Range rows = direct_ ? Range{0, 0} : own_output_rows(thread);
    for (Index row = rows.begin; row < rows.end; row += kPanel) transpose_output(row / kPanel);
  }

  void transpose_output(Index panel) { output_transposed_.transpose(output_.weights, 0, panel); }

  const simd::Kernels& kernels_;
  const Features& features_;
  const Goal& goal_;
  const View<const std::int64_t> batches_;
  const BlockSettings& settings_;
  const Block block_;
  const int threads_;
  const Index batch_ = batches_.cols, outputs_ = block_.bias.cols;
  const bool direct_ = block_.units.rows == 0;
  const bool in_int8_ = features_.quantised() && block_.units.cols > 0;

  Parameters units_, output_, bias_;
  Panels output_transposed_;
  Matrix<float> inputs_, hidden_;
  Panels deltas_;
  Matrix<float> errors_, frozen_;
  Matrix<std::int32_t> sums_;
  Matrix<const void*> lines_;
  struct alignas(64) Pending {
    simd::Lookahead lines{};
  };
  std::vector<Pending> lookaheads_;
  std::optional<Int8Layer> int8_;  // In place of units_ and inputs_.
};

}  // namespace hybridcc::nn::detail
