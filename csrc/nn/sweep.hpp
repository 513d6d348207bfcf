// Sums over a whole training set, shared by ranks and threads, with the same bits on any layout.
#pragma once

#include "base/team.hpp"
#include "nn/layout.hpp"

namespace hybridcc::nn {

// The rows are cut into slices that depend on the job alone. Each slice is summed by one thread of
// one rank, and the slices are then added in order.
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
        team_(context, std::min(4.0 * rows.size() * height * width, slices_ * 1e6) / context.ranks),
        inputs_(padded(team_.size() * kGroup, features.width())),
        lines_(team_.size(), kGroup * features.lines_a_row()),
        parts_(slices_, height * width),
        words_(context.ranks > 1 ? slices_ * parts_.cols + 1 : 0),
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
    bool again = true;
    const Range ours = split(slices_, context_.rank, context_.ranks);
    team_.run([&](int thread) {
      const Range mine = split(ours.size(), thread, team_.size());
      const auto end_epoch = [&] { again = conclude(View<const float>(total_), combine(ours)); };
      do {
        for (Index i = mine.begin; i < mine.end; ++i) sum_slice(thread, ours.begin + i, add);
      } while (team_.meet(thread, end_epoch) && again);
    });
  }

 private:
  static constexpr Index kLeastRows = 2 * kGroup, kMostSlices = 48, kMostWords = Index{1} << 23;

  template <class Add>
  void sum_slice(int thread, Index slice, Add& add) {
    const View<float> sums{parts_[slice], total_.rows, total_.cols, total_.cols};
    std::fill_n(sums.data, parts_.cols, 0.0f);
    const Range range = split(std::ssize(rows_), slice, slices_, kStrip);
    for (Index first = range.begin; first < range.end && team_.carry_on(thread); first += kGroup) {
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
    if (context_.ranks > 1) {
      // Every other rank adds zeros to a slice's bit patterns, so they arrive unchanged.
      std::ranges::fill(words_, 0);
      std::memcpy(&words_[ours.begin * parts_.cols], parts_[ours.begin],
                  ours.size() * parts_.cols * sizeof(float));
      words_.back() = stop_asked;
      context_.add_over_ranks(words_);
      stop_asked = words_.back() > 0;
      std::memcpy(parts_.data, words_.data(), slices_ * parts_.cols * sizeof(float));
    }
    total_.clear();
    for (Index slice = 0; slice < slices_; ++slice) {
      for (Index i = 0; i < parts_.cols; ++i) total_.data[i] += parts_[slice][i];
    }
    return stop_asked;
  }

  const Context& context_;
  const Features& features_;
  const RowNumbers rows_;
  const Index slices_;
  Team team_;
  Matrix<float> inputs_;
  Matrix<const float*> lines_;
  Matrix<float> parts_;
  std::vector<std::int32_t> words_;
  Matrix<float> total_;
};

}  // namespace hybridcc::nn
