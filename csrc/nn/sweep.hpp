// Sums over a whole training set, shared by ranks and threads, with the same bits on any layout.
#pragma once

#include "base/team.hpp"
#include "nn/features.hpp"

namespace hybridcc::nn {

// The rows are cut into slices that depend on the job alone. Each slice is summed by one thread of
// one rank, and the slices are then added in order. Shards then add their totals in order.
class Sweep {
 public:
  // The sums form a matrix of `height` × `width`, where the width is whole panels.
  Sweep(const Context& context, const Features& features, RowNumbers rows, Index height,
        Index width)
      : context_(context),
        features_(features),
        rows_(rows),
        slices_(std::clamp<Index>(
            std::min(std::ssize(rows) / kLeastRows, kMostWords / (height * width)), 1,
            kMostSlices)),
        team_(context, std::min(4.0 * rows.size() * height * width, slices_ * 1e6) / replicas_),
        inputs_(padded(team_.size() * kGroup, features.width())),
        lines_(team_.size(), kGroup * features.lines_a_row()),
        parts_(slices_, height * width),
        shard_totals_(context.sharded ? context.ranks : 0, parts_.cols),
        words_(context.ranks > 1 ? (context.sharded ? context.ranks : slices_) * parts_.cols + 1
                                 : 0),
        total_(height, width) {}

  int threads() const { return team_.size(); }

  struct Group {
    int thread;
    Index first;  // Its place among the rows.
    View<const float> inputs;
    simd::Lookahead* lookahead;
  };

  // Each epoch calls add(group, sums) for every group of rows, then conclude(total, stop_asked) on
  // one thread of each rank. Ends when that returns false.
  template <class Add, class Conclude>
  void repeat(Add add, Conclude conclude) {
    const Range ours = split(slices_, context_.rank % replicas_, replicas_);
    team_.lead([&] {
      do {
        team_.each([&](int thread) {
          const Range mine = split(ours, thread, team_.size());
          for (Index slice = mine.begin; slice < mine.end; ++slice) sum_slice(thread, slice, add);
        });
      } while (conclude(View<const float>(total_), combine(ours)));
    });
  }

 private:
  static constexpr Index kLeastRows = 2 * kGroup, kMostSlices = 48, kMostWords = Index{1} << 23;

  template <class Add>
  void sum_slice(int thread, Index slice, Add& add) {
    const View<float> sums{parts_[slice], total_.rows, total_.cols, total_.cols};
    std::fill_n(sums.data, parts_.cols, 0.0f);
    const Range range = split(std::ssize(rows_), slice, slices_, kStrip);
    for (Index first = range.begin; first < range.end && team_.carry_on(); first += kGroup) {
      const Index count = std::min(kGroup, range.end - first);
      const View<float> inputs{inputs_[thread * kGroup], count, inputs_.cols, inputs_.stride};
      features_.gather(take(rows_, first, count), inputs);
      auto lookahead = features_.lookahead(take(rows_, first + count, kGroup), lines_[thread]);
      add(Group{thread, first, inputs, &lookahead}, sums);
    }
  }

  // Leaves the sum of all slices in total_, and says whether any rank wants to stop.
  bool combine(Range ours) {
    bool stop_asked = team_.poll();
    if (replicas_ > 1) share(parts_, ours, stop_asked);
    add_up(parts_);
    if (context_.sharded) {
      std::copy_n(total_.data, parts_.cols, shard_totals_[context_.rank]);
      share(shard_totals_, {context_.rank, context_.rank + 1}, stop_asked);
      add_up(shard_totals_);
    }
    return stop_asked;
  }

  // Every other rank adds zeros to the bit patterns of our rows, so they arrive unchanged.
  void share(View<float> sums, Range ours, bool& stop_asked) {
    std::ranges::fill(words_, 0);
    std::memcpy(&words_[ours.begin * sums.cols], sums[ours.begin],
                ours.size() * sums.cols * sizeof(float));
    words_.back() = stop_asked;
    context_.add_over_ranks(words_);
    stop_asked = words_.back() > 0;
    std::memcpy(sums.data, words_.data(), sums.rows * sums.cols * sizeof(float));
  }

  void add_up(View<const float> sums) {
    total_.clear();
    for (Index row = 0; row < sums.rows; ++row) {
      for (Index i = 0; i < sums.cols; ++i) total_.data[i] += sums[row][i];
    }
  }

  const Context& context_;
  const Features& features_;
  const RowNumbers rows_;
  const Index replicas_ = context_.sharded ? 1 : context_.ranks;
  const Index slices_;
  Team team_;
  Matrix<float> inputs_;
  Matrix<const void*> lines_;
  Matrix<float> parts_, shard_totals_;
  std::vector<std::int32_t> words_;
  Matrix<float> total_;
};

}  // namespace hybridcc::nn
