#include "nn/block.hpp"

#include <optional>

#include "nn/block_part.hpp"

namespace hybridcc::nn {
namespace {

using detail::Gradient;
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

// Threads form lanes, which take micro-batches in turn and each keep a copy of the block. A lane
// has parts, which divide the units, and a part has members. Every sum that this or the ranks cut
// is made of integers, so the layout never shows in the result.
class Trainer {
 public:
  Trainer(const Job& job, const Context& context, const Block& block, const Sharing& sharing,
          const Window& window)
      : job_(job),
        context_(context),
        block_(block),
        sharing_(sharing),
        window_(window),
        team_(context, 4.0 * micro_batches_ * job.batches.cols *
                           (block.units.rows + block.bias.cols) * block.output.rows) {
    for (int lane = 0; lane < lanes_; ++lane) {
      for (int part = 0; part < parts_a_lane_; ++part)
        parts_.emplace_back(job_, parts_a_lane_ > 1 ? slice(block, units_of(part)) : block,
                            members_);
    }
    for (int i = 0; accumulates_ && i <= lanes_; ++i) gradients_.emplace_back(block);
    if (averages_)
      averager_.emplace(context, Averaging{sharing.period, float(sharing.share)}, weights_of(0));
  }

  Index run() {
    Index step = 0;
    for (bool going = true; going && step < steps_;) {
      if (window_.refill) window_.refill(step);
      job_.goal.check(job_.features.rows(), block_.bias.cols);
      team_.lead(
          [&] {
            const Index end = std::min(steps_, step + window_steps_);
            while (going && step < end) going = take_step(step++);
            flush();
          },
          micro_batches_ > 1);
    }
    for (const Part& part : lane_of(0)) part.write_back();
    return step;
  }

 private:
  enum class Work { forward, errors, update, add_gradient, sum_lanes, update_from };
  struct Order {
    Work work;
    Index step, turn;
  };

  // Returns whether to go on.
  bool take_step(Index step) {
    const bool divided = parts_a_lane_ > 1 || shares_units_;
    bool stop = false;
    for (Index turn = step * turns_; turn < (step + 1) * turns_; ++turn) {
      order({Work::forward, step, turn}, divided);
      if (shares_units_) stop = add_outputs_over_ranks(turn);
      order({Work::errors, step, turn}, members_ > 1);
      order({accumulates_ ? Work::add_gradient : Work::update, step, turn}, members_ > 1);
    }
    if (accumulates_) {
      flush();
      order({Work::sum_lanes, step, 0}, true);
      if (shares_gradient_) stop = add_over_ranks(gradients_.back().words());
      order({Work::update_from, step, 0}, members_ > 1);
    }
    if (averages_) return average(step);
    return !(context_.ranks > 1 ? stop : team_.poll());
  }

  // Orders wait, and then form one phase, until one must be `finished` by all before the next.
  void order(Order next, bool finished) {
    orders_.push_back(next);
    if (finished || team_.size() == 1) flush();
  }

  void flush() {
    if (orders_.empty()) return;
    team_.each([&](int thread) {
      for (const Order& next : orders_) obey(next, thread);
    });
    orders_.clear();
  }

  void obey(const Order& next, int thread) {
    const auto [work, step, turn] = next;
    if (work == Work::sum_lanes) {
      const Range mine = split(std::ssize(gradients_.back().words()), thread, team_.size(), kPanel);
      return gradients_.back().take_from(std::span(gradients_).first(lanes_), mine);
    }
    const int member = thread % members_, place = thread / members_, lane = place / parts_a_lane_;
    const Index micro_batch = turn % turns_ * lanes_ + lane;
    if (lane >= lanes_ || micro_batch >= micro_batches_) return;
    const Index start = step % window_steps_ * micro_batches_, batch = start + micro_batch;
    const Index first = units_of(place % parts_a_lane_).begin;
    Part& part = parts_[place];
    switch (work) {
      case Work::forward:
        return part.forward(
            member, turn, batch,
            micro_batch + lanes_ < micro_batches_ ? batch + lanes_ : start + micro_batches_ + lane);
      case Work::errors:
        return part.find_errors(member, turn, batch,
                                lane_of(lane).first(shares_units_ ? 1 : parts_a_lane_));
      case Work::update:
        return part.update(member, step, steps_);
      case Work::add_gradient:
        return part.add_gradient(member, gradient_scale_, gradients_[lane].grids(first),
                                 place % parts_a_lane_ == 0);
      default:
        return part.update_from(member, step, steps_, gradients_.back().grids(first));
    }
  }

  // Leaves the total in the first part.
  bool add_outputs_over_ranks(Index turn) {
    const View<std::int32_t> total = parts_.front().sums(turn);
    const std::size_t words = job_.batches.cols * total.stride;
    for (const Part& part : std::span(parts_).subspan(1)) {
      const std::int32_t* more = part.sums(turn).data;
      for (std::size_t i = 0; i < words; ++i) total.data[i] += std::uint32_t(more[i]);
    }
    return add_over_ranks({total.data, words + 1});
  }

  // The last word counts the ranks that want to stop, so that all stop at one step.
  bool add_over_ranks(std::span<std::int32_t> words) {
    words.back() = team_.poll();
    context_.add_over_ranks(words);
    return words.back() > 0;
  }

  bool average(Index step) {
    flush();
    const double pace = job_.settings.descent.pace(step, steps_);
    if (averager_->after_step(pace, step + 1 == steps_, team_.poll())) {
      const Averager::Runs mean = weights_of(0);
      for (int lane = 1; lane < lanes_; ++lane) {
        const Averager::Runs own = weights_of(lane);
        for (std::size_t i = 0; i < own.size(); ++i) std::ranges::copy(mean[i], own[i].begin());
      }
      for (Part& part : parts_) part.adopt(mean.front());
    }
    return !averager_->stopped();
  }

  Range units_of(int part) const { return split(block_.units.cols, part, parts_a_lane_, kPanel); }
  std::span<const Part> lane_of(int lane) const {
    return std::span(parts_).subspan(lane * parts_a_lane_, parts_a_lane_);
  }

  // The bias first, and all in an order that does not depend on the number of parts.
  Averager::Runs weights_of(int lane) const {
    Averager::Runs runs{lane_of(lane).front().bias()};
    for (const Part& part : lane_of(lane)) part.list_unit_weights(runs);
    for (const Part& part : lane_of(lane)) part.list_output_weights(runs);
    return runs;
  }

  const Job job_;
  const Context& context_;
  const Block& block_;
  const Sharing sharing_;
  const Window& window_;
  const Index micro_batches_ = sharing_.micro_batches,
              window_steps_ = job_.batches.rows / micro_batches_;
  const Index steps_ = window_.refill ? window_.steps : window_steps_;
  const bool shares_units_ = context_.ranks > 1 && !context_.sharded;
  const bool averages_ = context_.sharded && sharing_.period > 0;
  const bool shares_gradient_ = context_.sharded && !averages_;
  const bool accumulates_ = micro_batches_ > 1 || shares_gradient_;
  const float gradient_scale_ =
      float(simd::kGradientScale * (shares_gradient_ ? sharing_.share : 1) /
            double(micro_batches_ * job_.batches.cols));
  Team team_;
  const int lanes_ = int(std::min<Index>(team_.size(), micro_batches_));
  const int parts_a_lane_ = count_parts(team_.size() / lanes_, block_);
  const int members_ = team_.size() / lanes_ / parts_a_lane_;
  const Index turns_ = ceil_div(micro_batches_, lanes_);  // Of a lane in a step.
  std::vector<Part> parts_;
  std::vector<Gradient> gradients_;  // Each lane's, and then their total.
  std::optional<Averager> averager_;
  std::vector<Order> orders_;
};

void check(const Features& features, View<const std::int64_t> batches, const Block& block) {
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
  require(batches.rows > 0 && batches.cols > 0, "batches are empty");
  for (Index i = 0; i < batches.rows; ++i) features.check({batches[i], std::size_t(batches.cols)});
}

}  // namespace

Index train_block(const simd::Kernels& kernels, const Context& context, const Features& features,
                  const Goal& goal, View<const std::int64_t> batches, const BlockSettings& settings,
                  const Block& block, const Sharing& sharing, const Window& window) {
  check(features, batches, block);
  const Index count = sharing.micro_batches;
  require(count == 1 || (count > 1 && batches.cols % count == 0 && batches.stride == batches.cols &&
                         (context.sharded || context.ranks == 1)),
          "the batches cannot be cut into these micro-batches");
  batches = {batches.data, batches.rows * count, batches.cols / count, batches.stride / count};
  return Trainer({kernels, features, goal, batches, settings}, context, block, sharing, window)
      .run();
}

}  // namespace hybridcc::nn
