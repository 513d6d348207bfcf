#include "trees/shapley.hpp"

#include <array>
#include <bit>
#include <utility>

namespace hybridcc::trees {
namespace {

constexpr Index kMostDepth = simd::kMostDepth;
constexpr Index kMostTiles = 16;          // Of the rows that share the values of a tree's leaves.
constexpr Index kCachedValues = 1 << 17;  // Of those rows' results.
constexpr double kFlopsAValue = 300;  // What a product does in the time of a row, tree and output.

// kChance[n][s]: that a player among n comes right after one given set of s others.
constexpr auto kChance = [] {
  std::array<std::array<float, kMostDepth + 1>, kMostDepth + 1> chance{};
  for (int n = 1; n <= kMostDepth; ++n) {
    chance[n][0] = 1.0f / float(n);
    for (int s = 1; s < n; ++s) chance[n][s] = chance[n][s - 1] * float(s) / float(n - s);
  }
  return chance;
}();

// One tree as a game. Its players are the columns that it reads, which set bits of a leaf's number.
class Game {
 public:
  Game(const Trees& trees, Index tree, unsigned reference)
      : leaves_(trees.leaves[tree]),
        depth_(trees.splits.cols),
        outputs_(trees.outputs()),
        reference_(reference) {
    for (Index level = 0; level < depth_; ++level) {
      const Index column = trees.splits[tree][level].column;
      const Index player = std::find(columns, columns + players, column) - columns;
      players = std::max(players, player + 1);
      columns[player] = column, bits_[player] |= 1u << (depth_ - 1 - level);
    }
  }

  // Writes each player's value for each output, for rows that reach this leaf.
  void solve(unsigned leaf, float* values) const {
    std::fill_n(values, players * outputs_, 0.0f);
    Index active[kMostDepth], n = 0;
    unsigned reached[1 << kMostDepth];
    reached[0] = reference_;
    for (Index player = 0; player < players; ++player) {
      const unsigned turns = (leaf ^ reference_) & bits_[player];
      if (!turns) continue;
      for (Index set = 0; set < 1 << n; ++set) reached[set + (1 << n)] = reached[set] ^ turns;
      active[n++] = player;
    }
    for (Index i = 0; i < n; ++i) {
      float* own = values + active[i] * outputs_;
      for (unsigned set = 0; set < 1u << n; ++set) {
        if (set >> i & 1) continue;
        const float *with = leaves_ + reached[set | 1 << i], *without = leaves_ + reached[set];
        const float chance = kChance[n][std::popcount(set)];
        for (Index k = 0; k < outputs_; ++k)
          own[k] += chance * (with[k << depth_] - without[k << depth_]);
      }
    }
  }

  Index players = 0, columns[kMostDepth]{};

 private:
  const float* leaves_;
  Index depth_, outputs_;
  unsigned reference_, bits_[kMostDepth]{};
};

}  // namespace

void add_shapley_values(const simd::Kernels& kernels, const Context& context, const Trees& trees,
                        const Bins& bins, View<const float> inputs, View<float> out) {
  const Index outputs = trees.outputs(), depth = trees.splits.cols;
  const Index tile_size = bins.cuts.rows * kTile;
  bins.check(inputs.cols);
  require(out.rows == inputs.rows && out.cols >= outputs * inputs.cols,
          "the output has the wrong shape");
  out.data += out.cols - outputs * inputs.cols;

  const Matrix<float> zeros(1, inputs.cols);
  const Matrix<std::uint8_t> origin(1, tile_size);
  bins.fill_tile(kernels, zeros, origin.data);
  std::vector<Game> games;
  for (Index tree = 0; tree < trees.splits.rows; ++tree) {
    std::uint8_t reached[kTile];
    kernels.find_leaves(trees.splits[tree], depth, origin.data, reached);
    games.emplace_back(trees, tree, reached[0]);
  }

  const Index tiles = std::min(ceil_div(out.rows, kTile),
                               std::clamp<Index>(kCachedValues / kTile / out.cols, 4, kMostTiles));
  Team team(context, kFlopsAValue * out.rows * games.size() * outputs, ceil_div(out.rows, kTile));
  const Matrix<std::uint8_t> binned(team.size() * tiles, tile_size);
  const Matrix<float> solved(team.size() << depth, depth * outputs);
  team.run([&](int thread) {
    const Range mine = split(out.rows, thread, team.size(), kTile);
    for (Index first = mine.begin; first < mine.end && team.carry_on(); first += tiles * kTile) {
      const auto each_tile = [&](auto visit) {
        for (Index t = 0, row = first; t < tiles && row < mine.end; ++t, row += kTile)
          visit(binned[thread * tiles + t], row, std::min(kTile, mine.end - row));
      };
      each_tile([&](std::uint8_t* tile, Index row, Index count) {
        bins.fill_tile(kernels, {inputs[row], count, inputs.cols, inputs.stride}, tile);
      });
      for (Index tree = 0; tree < std::ssize(games); ++tree) {
        const Game& game = games[tree];
        bool is_solved[1 << kMostDepth]{};
        each_tile([&](const std::uint8_t* tile, Index row, Index count) {
          std::uint8_t reached[kTile];
          kernels.find_leaves(trees.splits[tree], depth, tile, reached);
          for (Index i = 0; i < count; ++i) {
            float* values = solved[(thread << depth) + reached[i]];
            if (!std::exchange(is_solved[reached[i]], true)) game.solve(reached[i], values);
            for (Index player = 0; player < game.players; ++player) {
              float* to = out[row + i] + bins.inputs[game.columns[player]];
              for (Index k = 0; k < outputs; ++k) to[k * inputs.cols] += *values++;
            }
          }
        });
      }
    }
  });
}

}  // namespace hybridcc::trees
