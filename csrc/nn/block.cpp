#include "nn/block.hpp"

#include <optional>

#include "nn/block_part.hpp"

namespace hybridcc::nn {
namespace {

using detail::Job;
using detail::Part;

// Parts pass only their sums between cores, while the threads of one part pass weights and rows,
// which is slow where cores share no cache. But every part gathers the whole batch and finds every
// error, so it needs enough units, and few outputs.
int count_parts(int threads, const Block& block) {
  const Index panels = ceil_div(block.units.cols, kPanel);
  if (block.bias.cols > std::max(2 * kPanel, block.units.rows / 4)) return 1;
  int parts = int(std::max<Index>(1, std::min<Index>({threads, panels / 2, detail::kMostParts})));
  while (threads % parts != 0 || panels % parts != 0) --parts;
  return parts;
}

Block slice(Block block, Range units) {
  block.units = {block.units.data + units.begin, block.units.rows, units.size(),
                 block.units.stride};
  block.output = {block.output[units.begin], units.size(), block.output.cols, block.output.stride};
  return block;
}

// The one sum that parts and ranks cut is made of integers, so the layout never shows in the
// result.
class Trainer {
 public:
  Trainer(const Job& job, const Context& context, const Block& block, const Averaging& averaging)
      : job_(job),
        context_(context),
        block_(block),
        averaging_(averaging),
        team_(context,
              4.0 * job.batches.cols * (block.units.rows + block.bias.cols) * block.output.rows) {}

  Index run() {
    team_.run([&](int thread) { work(thread); });
    for (const Part& part : parts_) part.write_back();
    return steps_done_;
  }

 private:
  void work(int thread) {
    if (!team_.meet(thread, [&] { make_parts(); })) return;
    const int members = team_.size() / int(parts_.size()), member = thread % members;
    Part& part = parts_[thread / members];
    const bool divided = parts_.size() > 1 || has_replicas();
    // A thread with a part of its own needs nothing from the others but their sums.
    const bool ends_together = !divided || members > 1 || averager_;
    const auto summed = std::span<const Part>(parts_).first(has_replicas() ? 1 : parts_.size());
    for (Index step = 0; step < job_.batches.rows && !stop_; ++step) {
      part.forward(member, step);
      const auto exchange = [&] {
        if (has_replicas()) add_over_ranks(step);
        if (!ends_together) end_step();
      };
      if (divided && !team_.meet(thread, exchange)) return;
      part.find_errors(member, step, summed);
      if (members > 1) team_.meet(thread);
      part.update(member, step);
      if (ends_together && !team_.meet(thread, [&] { end_step(); })) return;
    }
  }

  void make_parts() {
    const int count = count_parts(team_.size(), block_);
    for (int i = 0; i < count; ++i) {
      const Range units = split(block_.units.cols, i, count, kPanel);
      parts_.emplace_back(job_, count > 1 ? slice(block_, units) : block_, team_.size() / count);
    }
    if (context_.sharded) averager_.emplace(context_, averaging_, all_weights());
  }

  // Leaves the total in the first part. The word after it counts the ranks that want to stop, so
  // that all stop at one step.
  void add_over_ranks(Index step) {
    const View<std::int32_t> total = parts_.front().sums(step);
    const std::size_t words = job_.batches.cols * total.stride;
    for (const Part& part : std::span(parts_).subspan(1)) {
      const std::int32_t* more = part.sums(step).data;
      for (std::size_t i = 0; i < words; ++i) total.data[i] += std::uint32_t(more[i]);
    }
    total.data[words] = team_.poll();
    context_.add_over_ranks({total.data, words + 1});
    stop_votes_ = total.data[words];
  }

  void end_step() {
    const Index steps = job_.batches.rows;
    const double pace = job_.settings.descent.pace(steps_done_++, steps);
    if (!averager_) {
      stop_ = has_replicas() ? stop_votes_ > 0 : team_.poll();
      return;
    }
    if (averager_->after_step(pace, steps_done_ == steps, team_.poll())) {
      for (Part& part : parts_) part.adopt(parts_.front().bias());
    }
    stop_ = averager_->stopped();
  }

  bool has_replicas() const { return context_.ranks > 1 && !context_.sharded; }

  // In an order that does not depend on the number of parts.
  Averager::Runs all_weights() const {
    Averager::Runs runs{parts_.front().bias()};
    for (const Part& part : parts_) part.list_unit_weights(runs);
    for (const Part& part : parts_) part.list_output_weights(runs);
    return runs;
  }

  const Job job_;
  const Context& context_;
  const Block& block_;
  const Averaging averaging_;
  Team team_;
  std::vector<Part> parts_;
  std::optional<Averager> averager_;
  Index steps_done_ = 0, stop_votes_ = 0;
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
  const Panels* frozen = block.frozen_weights;
  require(frozen
              ? frozen->rows == features.width() && frozen->cols == outputs && !features.quantised()
              : block.frozen_outputs.rows == rows && block.frozen_outputs.cols == outputs,
          "frozen outputs have the wrong shape");
  require(batches.cols > 0, "batches are empty");
  goal.check(rows, outputs);
  for (Index i = 0; i < batches.rows; ++i) features.check({batches[i], std::size_t(batches.cols)});
}

}  // namespace

Index train_block(const simd::Kernels& kernels, const Context& context, const Features& features,
                  const Goal& goal, View<const std::int64_t> batches, const BlockSettings& settings,
                  const Block& block, const Averaging& averaging) {
  check(features, goal, batches, block);
  return Trainer({kernels, features, goal, batches, settings}, context, block, averaging).run();
}

}  // namespace hybridcc::nn
