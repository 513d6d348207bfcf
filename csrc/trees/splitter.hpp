// Chooses one tree's splits from histograms, level by level. Only for boost.cpp.
#pragma once

#include "trees/layout.hpp"

namespace hybridcc::trees::detail {

inline std::span<std::int32_t> words(Cell* cells, Index count) {
  return {reinterpret_cast<std::int32_t*>(cells), std::size_t(2 * count)};
}

// A fold's bins twice, and what each row brings to a histogram.
struct Sample {
  View<const std::uint8_t> rows, tiles;
  const Cell* cells;
};

// Each thread keeps to its own lane of the rows. Of two siblings only the lighter gets a histogram
// from its rows. The other takes over their parent's, less that.
class Splitter {
 public:
  Splitter(const simd::Kernels& kernels, const Context& context, Team& team, const Sample& sample,
           const Layout& layout, Index depth)
      : kernels_(kernels),
        context_(context),
        team_(team),
        sample_(sample),
        layout_(layout),
        histograms_(Index{1} << (depth - 1), layout.most_cells()),
        fine_(team.size(), kRefinedNodes * (simd::kMostCuts + 1)),
        gains_(1, layout.most_cells()),
        order_(2, sample.tiles.rows * kTile) {
    for (int lane = 0; lane < team.size(); ++lane) {
      lanes_.push_back({std::vector<Range>(2 * histograms_.rows),
                        {lane > 0 ? ceil_div(histograms_.rows, 2) : 0, histograms_.cols}});
    }
  }

  // Each thread calls this first, with its rows.
  void begin(int lane, Range rows) {
    std::int32_t* const order = order_[0];
    Index end = rows.begin;
    for (Index row = rows.begin; row < rows.end; ++row) {
      order[end] = std::int32_t(row);
      end += (sample_.cells[row].gradient | sample_.cells[row].hessian) != 0;
    }
    lanes_[lane].spans[1] = {rows.begin, end};
    fill(lane, 1, 0, 0);
  }

  // Levels at which no split gains anything are left as they are. Adds each column's `gains`.
  void choose(Random& random, float ridge, float jitter, std::span<Split> splits,
              std::span<double> gains) {
    add_up(0, 1);
    nodes_.assign(2, {});  // The root is node 1, and node n has the children 2n and 2n + 1.
    for (Index bin = 0; bin < layout_.bins(0); ++bin)
      add(nodes_[1].total, histogram(0)[layout_.cell(0, bin)]);
    for (Index first = 1, slots = 1; Split& chosen : splits) {
      team_.each([&](int thread) {
        const Range mine = split(layout_.panels(), thread, team_.size());
        for (Index panel = mine.begin; panel < mine.end; ++panel) find_gains(panel, first, ridge);
      });
      const Best best = best_split(random, jitter);
      if (!(best.gain > 0)) return;
      chosen = {layout_.column(best.place), best.fine_bin};
      for (Index n = first; n < 2 * first; ++n) nodes_[n].left = left_of(nodes_[n], best);
      if (first < kRefinedNodes) refine(first, chosen, best.gain, ridge);
      gains[chosen.column] += best.gain;
      if (&chosen == &splits.back()) return;

      const Index old_slots = slots;
      for (Index n = first; n < 2 * first; ++n) add_children(nodes_[n], slots);
      team_.each([&](int lane) {
        for (Index n = first; n < 2 * first; ++n) {
          partition(lanes_[lane], n, chosen);
          for (const Index child : {2 * n, 2 * n + 1}) {
            if (nodes_[child].slot >= old_slots) fill(lane, child, nodes_[child].slot, old_slots);
          }
        }
      });
      add_up(old_slots, slots - old_slots);
      first *= 2;
    }
  }

 private:
  static constexpr Index kRefinedNodes = 4;  // Levels of fewer nodes have their cuts refined.

  struct Lane {
    std::vector<Range> spans;  // Each node's, in `order_`.
    Matrix<Cell> histograms;   // The first lane needs none of its own.
  };

  struct Node {
    Index slot = 0;  // Of its histogram; −1 if it has no rows.
    Cell total{}, left{};
  };

  struct Best {
    float gain = 0;
    Index place = 0, bin = 0;
    int fine_bin = 0;
  };

  Cell* histogram(Index slot) const { return histograms_.data + slot * layout_.cells(); }

  void fill(int lane, Index node, Index slot, Index first_slot) const {
    const Range rows = lanes_[lane].spans[node];
    layout_.fill(sample_.rows, sample_.cells, {order_[0] + rows.begin, std::size_t(rows.size())},
                 lane == 0 ? histogram(slot)
                           : lanes_[lane].histograms.data + (slot - first_slot) * layout_.cells());
  }

  void add_up(Index first_slot, Index slots) {
    Cell* const total = histogram(first_slot);
    const Index count = slots * layout_.cells();
    if (team_.size() > 1) {
      team_.each([&](int thread) {
        const Range mine = split(count, thread, team_.size(), kPanel);
        for (const Lane& lane : std::span(lanes_).subspan(1)) {
          const Cell* const more = lane.histograms.data;
          for (Index i = mine.begin; i < mine.end; ++i) add(total[i], more[i]);
        }
      });
    }
    if (context_.sharded && count > 0) context_.add_over_ranks(words(total, count));
  }

  // Of the level that starts at node `first`.
  void find_gains(Index panel, Index first, float ridge) const {
    const Index start = layout_.start(panel), bins = layout_.bins(panel), cells = bins * kPanel;
    std::fill_n(gains_.data + start, cells, 0);
    for (Index n = first; n < 2 * first; ++n) {
      const Node& node = nodes_[n];
      if (node.slot < 0) continue;
      Cell* const own = histogram(node.slot) + start;
      if (const Index sibling = nodes_[n ^ 1].slot; sibling > node.slot) {
        const Cell* const other = histogram(sibling) + start;
        for (Index i = 0; i < cells; ++i) own[i] = less(own[i], other[i]);
      }
      kernels_.add_gains({own, bins, node.total, ridge}, gains_.data + start);
    }
  }

  Best best_split(Random& random, float jitter) const {
    Best best;
    float highest = 0;
    for (Index panel = 0; panel < layout_.panels(); ++panel) {
      const float* const gains = gains_.data + layout_.start(panel);
      float tops[kPanel]{};
      for (Index bin = 0; bin < layout_.bins(panel); ++bin) {
#pragma omp simd
        for (Index j = 0; j < kPanel; ++j) tops[j] = std::max(tops[j], gains[bin * kPanel + j]);
      }
      for (Index j = 0; j < std::min(kPanel, layout_.count() - panel * kPanel); ++j) {
        const float counted = tops[j] * (1 - jitter * float(random.below(1024)) / 1024);
        if (counted > highest) highest = counted, best = {tops[j], panel * kPanel + j};
      }
    }
    if (!(best.gain > 0)) return best;
    // Empty bins make ties, and the cut then lies in the middle of the gap.
    const auto ties = [&](Index bin) {
      return gains_.data[layout_.cell(best.place, bin)] == best.gain;
    };
    while (!ties(best.bin)) ++best.bin;
    Index last = best.bin;
    while (ties(last + 1)) ++last;
    best.fine_bin = (layout_.last_of(best.bin) + layout_.last_of(last)) / 2;
    return best;
  }

  Cell left_of(const Node& node, const Best& best) const {
    Cell left{};
    for (Index bin = 0; node.slot >= 0 && bin <= best.bin; ++bin)
      add(left, histogram(node.slot)[layout_.cell(best.place, bin)]);
    return left;
  }

  // Coarse bins would blur a sharp step, so the cut moves to a fine bin that gains clearly more.
  // Elsewhere it stays, since random cuts add up to smoother forests.
  void refine(Index first, Split& split, float gain, float ridge) {
    constexpr Index kBins = simd::kMostCuts + 1;
    team_.each([&](int lane) {
      std::fill_n(fine_[lane], first * kBins, Cell{});
      for (Index n = first; n < 2 * first; ++n) {
        const Range rows = lanes_[lane].spans[n];
        Cell* const own = fine_[lane] + (n - first) * kBins;
        for (const std::uint32_t row : std::span(order_[0] + rows.begin, rows.size()))
          add(own[bin_of(row, split.column)], sample_.cells[row]);
      }
    });
    for (int lane = 1; lane < team_.size(); ++lane) {
      for (Index i = 0; i < first * kBins; ++i) add(fine_[0][i], fine_[lane][i]);
    }
    if (context_.sharded) context_.add_over_ranks(words(fine_[0], first * kBins));

    const auto score = [&](Cell cell) {
      const float sum = float(std::int32_t(cell.gradient));
      return sum * sum / (float(cell.hessian) + ridge);
    };
    const int start = split.bin;
    float highest = 1.02f * gain;
    Cell lefts[kRefinedNodes]{};
    for (int bin = 0; bin < std::min<int>(start + layout_.fine_bins(), kBins); ++bin) {
      for (Index i = 0; i < first; ++i) add(lefts[i], fine_[0][i * kBins + bin]);
      if (bin <= start - layout_.fine_bins()) continue;
      float found = 0;
      for (Index i = 0; i < first; ++i) {
        const Cell total = nodes_[first + i].total;
        found += std::max(0.0f, score(lefts[i]) + score(less(total, lefts[i])) - score(total));
      }
      if (!(found > highest)) continue;
      highest = found, split.bin = bin;
      for (Index i = 0; i < first; ++i) nodes_[first + i].left = lefts[i];
    }
  }

  std::uint8_t bin_of(std::uint32_t row, Index column) const {
    return sample_.tiles[row / kTile][column * kTile + row % kTile];
  }

  void add_children(Node parent, Index& slots) {
    const Cell left = parent.left;
    const Cell right = less(parent.total, left);
    const bool left_is_lighter = left.hessian < right.hessian;
    const Index fresh =
        (left_is_lighter ? left : right).hessian > 0 && parent.slot >= 0 ? slots++ : -1;
    nodes_.push_back({left_is_lighter ? fresh : parent.slot, left});
    nodes_.push_back({left_is_lighter ? parent.slot : fresh, right});
  }

  // Keeps the order of the rows, which the caches prefer.
  void partition(Lane& lane, Index node, Split by) const {
    const Range rows = lane.spans[node];
    const std::uint8_t* const column = sample_.tiles.data + by.column * kTile;
    const Index stride = sample_.tiles.stride;
    std::int32_t *const order = order_[0], *const spare = order_[1];
    Index left = rows.begin, right = rows.begin;
    for (Index i = rows.begin; i < rows.end; ++i) {
      const std::uint32_t row = order[i];
      const bool goes_right = column[row / kTile * stride + row % kTile] > by.bin;
      order[left] = spare[right] = row;
      left += !goes_right, right += goes_right;
    }
    std::copy(spare + rows.begin, spare + right, order + left);
    lane.spans[2 * node] = {rows.begin, left}, lane.spans[2 * node + 1] = {left, rows.end};
  }

  const simd::Kernels& kernels_;
  const Context& context_;
  Team& team_;
  const Sample sample_;
  const Layout& layout_;
  const Matrix<Cell> histograms_, fine_;
  const Matrix<float> gains_;
  const Matrix<std::int32_t> order_;  // The sampled rows, node by node, and room to part them.
  std::vector<Lane> lanes_;
  std::vector<Node> nodes_;
};

}  // namespace hybridcc::trees::detail
