#include "nn/block.hpp"

#include <cmath>

namespace hybridcc::nn {
namespace {

// Weights and their Adam moments.
struct Parameters {
  explicit Parameters(View<const float> start)
      : weights(start), mean(start.rows, start.cols), square(start.rows, start.cols) {}

  // Steps the weights from (row, panel) on, down the gradient that `product` gives.
  void update(const simd::Kernels& kernels, const simd::Product& product,
              const simd::AdamStep& step, Index row, Index panel) const {
    kernels.adam(product, step, weights.grid(row, panel), mean.grid(row, panel).data,
                 square.grid(row, panel).data);
  }

  Panels weights, mean, square;
};

// Threads share the forward pass by rows and the update by weights. Neither split cuts a sum, and
// the one sum that ranks do cut is made of integers, so the layout never shows in the result.
class Trainer {
 public:
  Trainer(const simd::Kernels& kernels, const Context& context, const Features& features,
          const Goal& goal, View<const std::int64_t> batches, const AdamSettings& settings,
          const Block& block)
      : kernels_(kernels),
        context_(context),
        features_(features),
        goal_(goal),
        batches_(batches),
        settings_(settings),
        block_(block),
        units_(block.units),
        output_(block.output),
        bias_(block.bias),
        output_transposed_(outputs_, block.units.cols),
        inputs_(padded(batch_, features.width())),
        hidden_(padded(batch_, block.units.cols)),
        deltas_(batch_, block.units.cols),
        errors_(batch_, round_up(outputs_, kPanel)),
        sums_(batch_ + 1, errors_.cols),
        team_(context, 4.0 * batch_ * (block.units.rows + outputs_) * block.output.rows),
        lines_(team_.size(), kGroup * features.lines_a_row()) {}

  Index run() {
    for (Index panel = 0; panel < units_.weights.count; ++panel) transpose_output(panel);
    team_.run([&](int thread) { work(thread); });
    units_.weights.copy_to(block_.units);
    output_.weights.copy_to(block_.output);
    bias_.weights.copy_to(block_.bias);
    return steps_done_;
  }

 private:
  void work(int thread) {
    const Range rows = split(batch_, thread, team_.size(), kStrip);
    for (Index step = 0; step < batches_.rows; ++step) {
      forward(thread, step, rows);
      if (context_.ranks > 1 && !team_.meet(thread, [&] { exchange(); })) return;
      find_errors(step, rows);
      team_.meet(thread);
      update(thread, step);
      if (!team_.meet(thread, [&] { end_step(); }) || stop_) return;
    }
  }

  void end_step() {
    ++steps_done_;
    stop_ = context_.ranks > 1 ? stop_votes() > 0 : team_.poll();
  }

  // The word after the sums counts the ranks that want to stop, so that all stop at one step.
  std::int32_t& stop_votes() const { return *sums_[batch_]; }

  void exchange() {
    stop_votes() = team_.poll();
    context_.add_over_ranks({sums_.data, std::size_t(batch_ * sums_.stride + 1)});
  }

  RowNumbers batch_rows(Index step, Range rows) const {
    if (step == batches_.rows) return {};
    return {batches_[step] + rows.begin, std::size_t(rows.size())};
  }

  void forward(int thread, Index step, Range rows) {
    const RowNumbers mine = batch_rows(step, rows);
    const Index groups = ceil_div(rows.size(), kGroup);
    for (Index group = 0; group < groups; ++group) {
      const Range part = split(rows.size(), group, groups, kStrip);
      const Index first = rows.begin + part.begin, count = part.size();
      std::fill_n(sums_[first], count * sums_.stride, 0);
      if (block_.output.rows == 0) continue;  // There are more ranks than panels.
      features_.gather(take(mine, part.begin, count), inputs_, first);
      const RowNumbers next = group + 1 < groups ? take(mine, part.end, kGroup)
                                                 : take(batch_rows(step + 1, rows), 0, kGroup);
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

  void add_outputs(simd::Left values, Index first, Index count, Range sources,
                   simd::Lookahead* lookahead = nullptr) {
    kernels_.add_fixed({values, output_.weights.grid(sources.begin), count, sources.size(),
                        output_.weights.count, lookahead},
                       sums_[first], sums_.stride);
  }

  // Leaves the loss's derivative by each output in errors_, and by each unit's sum in deltas_.
  void find_errors(Index step, Range rows) {
    const std::int64_t* numbers = batches_[step];
    for (Index i = rows.begin; i < rows.end; ++i) {
      std::copy_n(block_.frozen_outputs[numbers[i]], outputs_, errors_[i]);
    }
    const bool classes = !goal_.labels.empty();
    kernels_.finish({errors_[rows.begin], sums_[rows.begin], bias_.weights.grid().data,
                     block_.carry, rows.size(), outputs_, errors_.stride},
                    classes);
    const float floor = goal_.smoothing / float(outputs_);
    for (Index i = rows.begin; i < rows.end; ++i) {
      float* error = errors_[i];
      if (classes) {
        for (Index j = 0; j < outputs_; ++j) error[j] -= floor;
        error[goal_.labels[numbers[i]]] -= 1 - goal_.smoothing;
      } else {
        for (Index j = 0; j < outputs_; ++j) error[j] -= goal_.values[numbers[i]][j];
      }
    }
    kernels_.backpropagate({as_left(errors_, rows.begin), output_transposed_.grid(), rows.size(),
                            outputs_, deltas_.count},
                           deltas_.grid(rows.begin));
  }

  simd::AdamStep adam_step(Index step, float peak_rate, bool penalised) const {
    const AdamSettings& s = settings_;
    const double t = double(step + 1);
    const double rate = peak_rate * std::min(t / double(s.warmup), 1 - (t - 1) / batches_.rows);
    const double unbias = std::sqrt(1 - std::pow(s.beta2, t));
    return {1.0f / float(batch_),
            penalised ? s.ridge : 0,
            s.beta1,
            s.beta2,
            float(rate * unbias / (1 - std::pow(s.beta1, t))),
            float(s.epsilon * unbias),
            penalised ? float(1 - rate * s.decay) : 1};
  }

  void update(int thread, Index step) {
    update_units(thread, adam_step(step, settings_.unit_rate, true));
    update_output(thread, adam_step(step, settings_.output_rate, true));
    if (thread == 0) {
      static constexpr float kOne = 1;
      bias_.update(kernels_, {{&kOne, 0, 0}, as_grid(errors_), 1, batch_, bias_.weights.count},
                   adam_step(step, settings_.output_rate, false), 0, 0);
    }
  }

  // Threads share the features where there are enough of them, and otherwise the units.
  void update_units(int thread, const simd::AdamStep& step) {
    const Index width = block_.units.rows;
    const bool wide = width >= 4 * kGroup * team_.size() || deltas_.count % team_.size() != 0;
    const Range rows = wide ? split(width, thread, team_.size(), kStrip) : Range{0, width};
    const Range panels =
        wide ? Range{0, deltas_.count} : split(deltas_.count, thread, team_.size());
    for (Index row = rows.begin; row < rows.end; row += kGroup) {
      units_.update(kernels_,
                    {transposed(inputs_, row), deltas_.grid(0, panels.begin),
                     std::min(kGroup, rows.end - row), batch_, panels.size()},
                    step, row, panels.begin);
    }
  }

  void update_output(int thread, const simd::AdamStep& step) {
    const Range rows = split(block_.output.rows, thread, team_.size(), kPanel);
    const simd::Left values =
        direct_ ? transposed(inputs_, 1 + rows.begin) : transposed(hidden_, rows.begin);
    output_.update(kernels_, {values, as_grid(errors_), rows.size(), batch_, output_.weights.count},
                   step, rows.begin, 0);
    if (direct_) return;
    for (Index row = rows.begin; row < rows.end; row += kPanel) transpose_output(row / kPanel);
  }

  void transpose_output(Index panel) {
    const Index first = panel * kPanel, count = std::min(kPanel, hidden_.cols - first);
    for (Index j = 0; j < outputs_; ++j) {
      const float* from = &output_.weights.at(first, j);
      float* to = &output_transposed_.at(j, first);
      for (Index i = 0; i < count; ++i) to[i] = from[i * kPanel];
    }
  }

  const simd::Kernels& kernels_;
  const Context& context_;
  const Features& features_;
  const Goal& goal_;
  const View<const std::int64_t> batches_;
  const AdamSettings& settings_;
  const Block& block_;
  const Index batch_ = batches_.cols, outputs_ = block_.bias.cols;
  const bool direct_ = block_.units.rows == 0;

  Parameters units_, output_, bias_;
  Panels output_transposed_;
  Matrix<float> inputs_, hidden_;
  Panels deltas_;
  Matrix<float> errors_;
  Matrix<std::int32_t> sums_;
  Team team_;
  Matrix<const float*> lines_;
  Index steps_done_ = 0;
  bool stop_ = false;
};

void check(const Features& features, const Goal& goal, View<const std::int64_t> batches,
           const Block& block) {
  const Index outputs = block.bias.cols, rows = features.rows();
  const bool direct = block.units.rows == 0 && block.units.cols == 0;
  require(direct || block.units.rows == features.width(), "unit weights do not fit the features");
  require(block.output.rows == (direct ? features.width() - 1 : block.units.cols) &&
              block.output.cols == outputs && block.bias.rows == 1 && outputs > 0,
          "output weights do not fit the block");
  require(block.frozen_outputs.rows == rows && block.frozen_outputs.cols == outputs,
          "frozen outputs have the wrong shape");
  require(goal.labels.empty() ? goal.values.rows == rows && goal.values.cols == outputs
                              : std::ssize(goal.labels) == rows,
          "targets have the wrong shape");
  require(batches.cols > 0, "batches are empty");
  for (const auto label : goal.labels) require(0 <= label && label < outputs, "label out of range");
  for (Index i = 0; i < batches.rows; ++i) features.check({batches[i], std::size_t(batches.cols)});
}

}  // namespace

Index train_block(const simd::Kernels& kernels, const Context& context, const Features& features,
                  const Goal& goal, View<const std::int64_t> batches, const AdamSettings& settings,
                  const Block& block) {
  check(features, goal, batches, block);
  return Trainer(kernels, context, features, goal, batches, settings, block).run();
}

}  // namespace hybridcc::nn
