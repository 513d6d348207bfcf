// One step of block training, for some of the units. Only for block.cpp.
#pragma once

#include "nn/block.hpp"

namespace hybridcc::nn::detail {

// What is the same for every unit of a block.
struct Job {
  const simd::Kernels& kernels;
  const Features& features;
  const Goal& goal;
  View<const std::int64_t> batches;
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
        units_(block.units),
        output_(block.output),
        bias_(block.bias),
        output_transposed_(outputs_, block.units.cols),
        inputs_(padded(batch_, features_.width())),
        hidden_(padded(batch_, block.units.cols)),
        deltas_(batch_, block.units.cols),
        errors_(batch_, round_up(outputs_, kPanel)),
        sums_(batch_ + 1, errors_.cols),
        lines_(threads, kGathered * features_.lines_a_row()) {
    for (Index panel = 0; panel < units_.weights.count; ++panel) transpose_output(panel);
  }

  // These units' share of the outputs, in fixed point. One spare row follows.
  View<std::int32_t> sums() const { return sums_; }

  void write_back() const {
    units_.weights.copy_to(block_.units);
    output_.weights.copy_to(block_.output);
    bias_.weights.copy_to(block_.bias);
  }

  void list_unit_weights(Averager::Runs& runs) const {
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
    for (Index panel = 0; panel < units_.weights.count; ++panel) transpose_output(panel);
  }

  void forward(int thread, Index step) {
    const Range rows = split(batch_, thread, threads_, kStrip);
    const RowNumbers mine = batch_rows(step, rows);
    const Index groups = ceil_div(rows.size(), kGathered);
    for (Index group = 0; group < groups; ++group) {
      const Range part = split(rows.size(), group, groups, kStrip);
      const Index first = rows.begin + part.begin, count = part.size();
      std::fill_n(sums_[first], count * sums_.stride, 0);
      for (const auto row : take(mine, part.begin, count)) {  // find_errors will want these.
        __builtin_prefetch(block_.frozen_outputs[row]);
        __builtin_prefetch(goal_.labels.empty() ? static_cast<const void*>(goal_.values[row])
                                                : &goal_.labels[row]);
      }
      if (block_.output.rows == 0) continue;  // There are more ranks than panels.
      features_.gather(take(mine, part.begin, count), inputs_, first);
      const RowNumbers next = group + 1 < groups ? take(mine, part.end, kGathered)
                                                 : take(batch_rows(step + 1, rows), 0, kGathered);
      simd::Lookahead lookahead = features_.lookahead(next, lines_[thread]);
      if (direct_) {
        add_outputs(as_left(inputs_, first, 1), first, count, {0, block_.output.rows}, &lookahead);
        continue;
      }
      kernels_.activate({as_left(inputs_, first), units_.weights.grid(), count, inputs_.cols,
                         deltas_.count, &lookahead},
                        simd::Activation::gelu, as_grid(hidden_, first), deltas_.grid(first));
      for (Index unit = 0; unit < hidden_.cols; unit += kPanel) {
        add_outputs(as_left(hidden_, first, unit), first, count,
                    {unit, std::min(unit + kPanel, hidden_.cols)});
      }
    }
  }

  // Leaves the loss's derivative by each output in errors_, and by each unit's sum in deltas_.
  void find_errors(int thread, Index step, View<const std::int32_t> total) {
    const Range rows = split(batch_, thread, threads_, kStrip);
    const std::int64_t* numbers = batches_[step];
    for (Index i = rows.begin; i < rows.end; ++i) {
      std::copy_n(block_.frozen_outputs[numbers[i]], outputs_, errors_[i]);
    }
    const bool classes = !goal_.labels.empty();
    kernels_.finish({errors_[rows.begin], total[rows.begin], bias_.weights.grid().data,
                     block_.carry, rows.size(), outputs_, errors_.stride});
    if (classes) kernels_.softmax(errors_[rows.begin], rows.size(), outputs_, errors_.stride);
    for (Index i = rows.begin; i < rows.end; ++i) {
      float* error = errors_[i];
      if (classes) {
        subtract_target(error, outputs_, goal_.labels[numbers[i]], goal_.smoothing);
      } else {
        for (Index j = 0; j < outputs_; ++j) error[j] -= goal_.values[numbers[i]][j];
      }
    }
    kernels_.backpropagate({as_left(errors_, rows.begin), output_transposed_.grid(), rows.size(),
                            outputs_, deltas_.count},
                           deltas_.grid(rows.begin));
  }

  void update(int thread, Index step) {
    const Descent& descent = settings_.descent;
    update_units(thread, descent.at(step, batches_.rows, batch_, settings_.unit_rate));
    simd::Step outer = descent.at(step, batches_.rows, batch_, settings_.output_rate);
    update_output(thread, outer);
    if (thread == 0) {
      outer.ridge = 0, outer.keep = 1;
      bias_.update(kernels_, {kOnes, as_grid(errors_), 1, batch_, bias_.weights.count}, outer, 0,
                   0);
    }
  }

 private:
  // Rows gathered at once. They wait in L2 beside the weights, as do the next ones.
  static constexpr Index kGathered = kGroup / 2;

  RowNumbers batch_rows(Index step, Range rows) const {
    if (step == batches_.rows) return {};
    return {batches_[step] + rows.begin, std::size_t(rows.size())};
  }

  void add_outputs(simd::Left values, Index first, Index count, Range sources,
                   simd::Lookahead* lookahead = nullptr) {
    kernels_.add_fixed({values, output_.weights.grid(sources.begin), count, sources.size(),
                        output_.weights.count, lookahead},
                       sums_[first], sums_.stride);
  }

  // Threads share the features where there are enough of them, and otherwise the units.
  void update_units(int thread, const simd::Step& step) {
    const Index width = block_.units.rows;
    const bool wide = width >= 4 * kGroup * threads_ || deltas_.count % threads_ != 0;
    const Range rows = wide ? split(width, thread, threads_, kStrip) : Range{0, width};
    const Range panels = wide ? Range{0, deltas_.count} : split(deltas_.count, thread, threads_);
    for (Index row = rows.begin; row < rows.end; row += kGroup) {
      units_.update(kernels_,
                    {transposed(inputs_, row), deltas_.grid(0, panels.begin),
                     std::min(kGroup, rows.end - row), batch_, panels.size()},
                    step, row, panels.begin);
    }
  }

  void update_output(int thread, const simd::Step& step) {
    const Range rows = split(block_.output.rows, thread, threads_, kPanel);
    const simd::Left values =
        direct_ ? transposed(inputs_, 1 + rows.begin) : transposed(hidden_, rows.begin);
    output_.update(kernels_, {values, as_grid(errors_), rows.size(), batch_, output_.weights.count},
                   step, rows.begin, 0);
    if (direct_) return;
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

  Parameters units_, output_, bias_;
  Panels output_transposed_;
  Matrix<float> inputs_, hidden_;
  Panels deltas_;
  Matrix<float> errors_;
  Matrix<std::int32_t> sums_;
  Matrix<const float*> lines_;
};

}  // namespace hybridcc::nn::detail
