#include "trees/boost.hpp"

#include "trees/splitter.hpp"

namespace hybridcc::trees {
namespace {

using simd::Cell;

// What a product does in the time that one row takes in one level of a tree, for each column.
constexpr double kFlopsACell = 20;

double flops_a_level(const Fold& fold, const Boosting& settings) {
  return kFlopsACell * fold.outputs.rows * (settings.columns + fold.outputs.cols);
}

// Grows one fold's trees.
class Booster {
 public:
  Booster(const simd::Kernels& kernels, const Context& context, View<const std::uint8_t> bins,
          std::span<const std::uint8_t> tops, const nn::Goal& goal, const Boosting& settings,
          const Fold& fold)
      : kernels_(kernels),
        context_(context),
        table_(bins),
        goal_(goal),
        settings_(settings),
        fold_(fold),
        layout_(tops, fold.odds, settings),
        team_(context, flops_a_level(fold, settings)) {}

  Index run() {
    Index grown = 0;
    team_.lead([&] {
      each_tile([&](int, Index tile) { gather(tile); });
      for (bool going = true; going && grown < fold_.splits.rows;) going = grow(grown++);
      each_tile([&](int, Index tile) {
        each_output(tile, [](float& given, float own) { given = own; });
      });
    });
    return grown;
  }

 private:
  Range tiles_of(int lane) const { return split(tiles_.rows, lane, team_.size()); }
  Index rows_in(Index tile) const { return std::min(kTile, rows_ - tile * kTile); }

  template <class Visit>
  void each_tile(Visit visit) {
    team_.each([&](int lane) {
      const Range mine = tiles_of(lane);
      for (Index tile = mine.begin; tile < mine.end; ++tile) visit(lane, tile);
    });
  }

  template <class Visit>
  void each_output(Index tile, Visit visit) const {
    for (Index i = 0; i < rows_in(tile); ++i) {
      for (Index k = 0; k < outputs_; ++k)
        visit(fold_.outputs[tile * kTile + i][k], values_[tile][k * kTile + i]);
    }
  }

  void gather(Index tile) const {
    const Index first = tile * kTile;
    gather_tile(table_, fold_.rows.subspan(first, rows_in(tile)), tiles_[tile]);
    each_output(tile, [](float given, float& own) { own = given; });
    for (Index i = 0; i < rows_in(tile); ++i) {
      const Index row = fold_.rows[first + i];
      std::copy_n(table_[row], table_.cols, bins_[first + i]);
      weights_[tile][i] = fold_.weights[first + i] * scale_;
      for (Index k = 0; k < outputs_; ++k)
        targets_[tile][k * kTile + i] =
            classes_ ? goal_.labels[row] == k + (outputs_ == 1) : goal_.values[row][k];
    }
  }

  // Returns whether to go on.
  bool grow(Index tree) {
    Random random(fold_.seed, tree);
    layout_.draw(random);
    // Several outputs choose the splits through one random sum of their gradients. Those of all
    // classes add up to zero, so the signs must not all agree.
    for (auto& sign : signs_) sign = 2 * int(random.below(2)) - 1;
    if (classes_ && outputs_ > 1 && std::ranges::count(signs_, signs_[0]) == outputs_)
      signs_[random.below(outputs_)] *= -1;
    const std::uint32_t dither = std::uint32_t(random.next() + fold_.first);
    team_.each([&](int lane) {
      const Range mine = tiles_of(lane);
      for (Index t = mine.begin; t < mine.end; ++t) {
        kernels_.differentiate({values_[t], targets_[t], weights_[t], outputs_, classes_,
                                goal_.loss, settings_.spread, std::uint32_t(dither + t * kTile),
                                cells_[t], settings_.row_share, signs_.data(), sketch_[t]});
      }
      splitter_.begin(lane, {mine.begin * kTile, mine.end * kTile});
    });
    const std::span splits(fold_.splits[tree], depth_);
    std::ranges::fill(splits, Split{0, simd::kMostCuts});  // No row goes right at such a split.
    splitter_.choose(random, settings_.ridge * scale_ * settings_.row_share, settings_.jitter,
                     splits, fold_.gains);

    const bool stop = sum_leaves(splits);
    for (Index k = 0; k < outputs_; ++k)
      set_leaves(sums_[0] + k * leaves_, fold_.leaves[tree] + k * leaves_);
    each_tile([&](int, Index t) {
      for (Index k = 0; k < outputs_; ++k)
        kernels_.add_leaves(fold_.leaves[tree] + k * leaves_, leaves_, reached_[t],
                            values_[t] + k * kTile);
    });
    return !stop;
  }

  // Into the first row of `sums_`. Returns whether any rank was asked to stop.
  bool sum_leaves(std::span<const Split> splits) {
    sums_.clear();
    each_tile([&](int lane, Index t) {
      const std::uint8_t* const leaf = reached_[t];
      kernels_.find_leaves(splits.data(), depth_, tiles_[t], reached_[t]);
      for (Index k = 0; k < outputs_; ++k) {
        Cell* const sums = sums_[lane] + k * leaves_;
        const Cell* const cells = cells_[t] + k * kTile;
        for (Index i = 0; i < kTile; ++i) detail::add(sums[leaf[i]], cells[i]);
      }
    });
    const Index count = outputs_ * leaves_;
    for (int lane = 1; lane < team_.size(); ++lane) {
      for (Index i = 0; i < count; ++i) detail::add(sums_[0][i], sums_[lane][i]);
    }
    sums_[0][count].gradient = team_.poll();
    if (context_.sharded) context_.add_over_ranks(detail::words(sums_[0], count + 1));
    return sums_[0][count].gradient > 0;
  }

  // One Newton step for each node, drawn towards its parent's. So an empty leaf has a value too.
  void set_leaves(const Cell* sums, float* values) const {
    Cell totals[2 << simd::kMostDepth];
    float steps[2 << simd::kMostDepth];
    std::copy_n(sums, leaves_, totals + leaves_);
    for (Index n = leaves_ - 1; n > 0; --n)
      detail::add(totals[n] = totals[2 * n], totals[2 * n + 1]);
    const float pull = settings_.smoothing * scale_, ridge = settings_.ridge * scale_;
    steps[0] = 0;
    for (Index n = 1; n < 2 * leaves_; ++n) {
      steps[n] = (pull * steps[n / 2] - float(std::int32_t(totals[n].gradient))) /
                 (float(totals[n].hessian) + pull + ridge);
    }
    for (Index leaf = 0; leaf < leaves_; ++leaf)
      values[leaf] = settings_.rate * steps[leaves_ + leaf];
  }

  const simd::Kernels& kernels_;
  const Context& context_;
  const View<const std::uint8_t> table_;
  const nn::Goal& goal_;
  const Boosting& settings_;
  const Fold& fold_;
  const Index rows_ = fold_.outputs.rows, outputs_ = fold_.outputs.cols, depth_ = fold_.splits.cols;
  const Index leaves_ = Index{1} << depth_;
  const bool classes_ = !goal_.labels.empty();
  // All rows' weight in fixed point. That leaves a margin of 8 for the gradients' sum, which a
  // regression's several outputs share.
  const float scale_ = float(1 << 28) / float(classes_ ? 1 : outputs_) / settings_.magnitude;
  detail::Layout layout_;
  Team team_;

  const Matrix<std::uint8_t> bins_{rows_, table_.cols};
  // A row of each of these is a tile. Rows past the fold's last have no weight.
  const Matrix<std::uint8_t> tiles_{ceil_div(rows_, kTile), table_.cols * kTile},
      reached_{tiles_.rows, kTile};
  const Matrix<float> weights_{tiles_.rows, kTile}, targets_{tiles_.rows, outputs_ * kTile},
      values_{tiles_.rows, outputs_ * kTile};
  const Matrix<Cell> cells_{tiles_.rows, outputs_ * kTile}, sketch_{tiles_.rows, kTile};
  Matrix<Cell> sums_{team_.size(), outputs_ * leaves_ + simd::kPanel};
  std::vector<std::int32_t> signs_ = std::vector<std::int32_t>(outputs_);
  detail::Splitter splitter_{kernels_, context_, team_, {bins_, tiles_, sketch_.data},
                             layout_,  depth_};
};

void check(const Fold& fold, View<const std::uint8_t> bins, std::span<const std::uint8_t> tops,
           const nn::Goal& goal) {
  const Index rows = std::ssize(fold.rows), outputs = fold.outputs.cols, depth = fold.splits.cols;
  require(std::ssize(fold.weights) == rows && fold.outputs.rows == rows && rows < 1 << 30 &&
              std::ssize(fold.odds) == bins.cols && std::ssize(fold.gains) == bins.cols,
          "a fold does not fit its rows or columns");
  require(depth > 0 && depth <= simd::kMostDepth && outputs > 0 &&
              fold.leaves.rows == fold.splits.rows && fold.leaves.cols == outputs << depth,
          "the room for the trees has the wrong shape");
  goal.check(bins.rows, goal.labels.empty() ? outputs : std::max<Index>(outputs, 2));
  for (const float odds : fold.odds) require(odds > 0, "a column's odds must be positive");
  for (const auto row : fold.rows) {
    require(0 <= row && row < bins.rows, "row number out of range");
    int beyond = 0;
    for (Index j = 0; j < bins.cols; ++j) beyond |= bins[row][j] > tops[j];
    require(!beyond, "a bin is above its column's highest");
  }
}

}  // namespace

std::vector<Index> boost(const simd::Kernels& kernels, const Context& context,
                         View<const std::uint8_t> bins, std::span<const std::uint8_t> tops,
                         const nn::Goal& goal, const Boosting& settings,
                         std::span<const Fold> folds) {
  require(std::ssize(tops) == bins.cols && settings.columns > 0 && settings.columns <= bins.cols &&
              settings.coarseness >= 0 && settings.coarseness < 8 && settings.ridge > 0 &&
              settings.smoothing >= 0 && settings.spread > 0 && settings.magnitude >= 1,
          "the settings do not suit the bins");
  double flops = 0;
  for (const Fold& fold : folds) {
    check(fold, bins, tops, goal);
    flops += flops_a_level(fold, settings) * fold.splits.rows * fold.splits.cols;
  }
  std::vector<Index> grown(folds.size());
  const auto grow = [&](Index i, const Context& where) {
    grown[i] = Booster(kernels, where, bins, tops, goal, settings, folds[i]).run();
  };
  // Several folds are small ones, whose levels are too short for threads to share.
  if (folds.size() > 1 && !context.sharded) {
    run_tasks(context, std::ssize(folds), flops, grow);
  } else {
    for (Index i = 0; i < std::ssize(folds); ++i) grow(i, context);
  }
  return grown;
}

}  // namespace hybridcc::trees
