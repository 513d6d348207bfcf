#include "nn/radial.hpp"

#include <cmath>
#include <limits>
#include <numeric>
#include <utility>

namespace hybridcc::nn {
namespace {

constexpr Index kMostRounds = 20;
constexpr Index kRivals = 8;  // The nearest centres, among which symmetry decides.

// A centre is a mean of rows, so every distance follows from the products of rows with rows.
class Clustering {
 public:
  Clustering(const simd::Kernels& kernels, View<const float> rows, Index count)
      : rows_(rows),
        gram_(padded(n_, n_)),
        distances_(count, n_),
        members_(count),
        owners_(n_, -1) {
    std::vector<double> mean(rows.cols);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < rows.cols; ++j) mean[j] += rows[i][j] / double(n_);
    }
    const Matrix<float> centred(n_, rows.cols);
    const Panels across(rows.cols, n_);
    for (Index i = 0; i < n_; ++i) {
      for (Index j = 0; j < rows.cols; ++j) {
        centred[i][j] = across.at(j, i) = float(rows[i][j] - mean[j]);
      }
    }
    kernels.assign({as_left(centred), across.grid(), n_, rows.cols, across.count}, as_grid(gram_));
    for (Index i = 0; i < n_; ++i) squares_.push_back(gram_[i][i]);
  }

  // The row nearest the mean, and then each time the row farthest from all centres so far.
  void start() {
    Index next = std::ranges::min_element(squares_) - squares_.begin();
    std::vector<float> nearest(n_, std::numeric_limits<float>::max());
    for (Index centre = 0; centre < distances_.rows; ++centre) {
      move(centre, {next});
      for (Index i = 0; i < n_; ++i) nearest[i] = std::min(nearest[i], distances_[centre][i]);
      next = std::ranges::max_element(nearest) - nearest.begin();
    }
  }

  // Gives each row to one of its `rivals` nearest centres, and moves those, until nothing changes.
  void settle(const Context& context, Index rivals) {
    std::vector<Index> order(distances_.rows);
    for (Index round = 0; round < kMostRounds && !context.should_stop(); ++round) {
      std::vector<std::vector<Index>> members(distances_.rows);
      bool changed = false;
      for (Index i = 0; i < n_; ++i) {
        std::iota(order.begin(), order.end(), 0);
        const auto near = std::span(order).first(std::min(rivals, distances_.rows));
        std::ranges::partial_sort(order, order.begin() + near.size(), {},
                                  [&](Index c) { return std::pair(distances_[c][i], c); });
        Index owner = near.front();
        float least = near.size() > 1 ? asymmetry(i, owner) : 0;
        for (const Index rival : near.subspan(1)) {
          if (const float found = asymmetry(i, rival); found < least) least = found, owner = rival;
        }
        changed |= std::exchange(owners_[i], owner) != owner;
        members[owner].push_back(i);
      }
      if (!changed) return;
      for (Index c = 0; c < distances_.rows; ++c) {
        if (!members[c].empty() && members[c] != members_[c]) move(c, members[c]);
      }
    }
  }

  void write(View<float> centres) const {
    for (Index c = 0; c < centres.rows; ++c) {
      for (Index j = 0; j < centres.cols; ++j) {
        double sum = 0;
        for (const Index i : members_[c]) sum += rows_[i][j];
        centres[c][j] = float(sum / double(members_[c].size()));
      }
    }
  }

 private:
  void move(Index centre, const std::vector<Index>& members) {
    members_[centre] = members;
    float* distances = distances_[centre];
    std::vector<float> products(n_);
    for (const Index member : members) {
      for (Index i = 0; i < n_; ++i) products[i] += gram_[member][i] / float(members.size());
    }
    float square = 0;
    for (const Index member : members) square += products[member] / float(members.size());
    for (Index i = 0; i < n_; ++i) {
      distances[i] = std::sqrt(std::max(0.0f, squares_[i] - 2 * products[i] + square));
    }
  }

  // The square of the least ‖a + b‖ / (‖a‖ + ‖b‖), where a leads from the centre to this row, and b
  // to another. A row that is the centre is its own mirror image.
  float asymmetry(Index row, Index centre) const {
    const float *distances = distances_[centre], *products = gram_[row], *squares = squares_.data();
    const float a = distances[row];
    if (a == 0) return 0;
    float least = 1;  // Which is also what the row gives as its own partner.
#pragma omp simd reduction(min : least)
    for (Index i = 0; i < n_; ++i) {
      const float b = distances[i], apart = squares[row] - 2 * products[i] + squares[i];
      const float ratio = (2 * (a * a + b * b) - apart) / ((a + b) * (a + b));
      least = ratio < least ? ratio : least;
    }
    return least;
  }

  const View<const float> rows_;
  const Index n_ = rows_.rows;
  const Matrix<float> gram_, distances_;
  std::vector<float> squares_;
  std::vector<std::vector<Index>> members_;
  std::vector<Index> owners_;
};

}  // namespace

void find_centres(const simd::Kernels& kernels, const Context& context,
                  std::span<const View<const float>> groups, bool symmetry,
                  std::span<const View<float>> centres) {
  require(groups.size() == centres.size(), "each group needs its centres");
  double flops = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    require(0 < centres[i].rows && centres[i].rows <= groups[i].rows &&
                centres[i].cols == groups[i].cols,
            "centres do not fit their group");
    flops += 2.0 * groups[i].rows * groups[i].rows * (groups[i].cols + 1000);
  }
  run_tasks(context, std::ssize(groups), flops, [&](Index i, const Context& own) {
    Clustering clustering(kernels, groups[i], centres[i].rows);
    clustering.start();
    clustering.settle(own, 1);
    if (symmetry) clustering.settle(own, kRivals);
    clustering.write(centres[i]);
  });
}

Gaussians::Gaussians(View<const float> centres, float width)
    : weights_(2 + centres.cols, centres.rows) {
  require(width > 0, "the width must be positive");
  const double steepness = 0.5 / (double(width) * width);
  for (Index c = 0; c < centres.rows; ++c) {
    const float* centre = centres[c];
    weights_.at(0, c) = float(-steepness * std::inner_product(centre, centres[c + 1], centre, 0.0));
    weights_.at(1, c) = float(-steepness);
    for (Index j = 0; j < centres.cols; ++j)
      weights_.at(2 + j, c) = float(2 * steepness * centre[j]);
  }
}

void Gaussians::respond(const simd::Kernels& kernels, const Context& context,
                        View<const float> inputs, View<float> out) const {
  require(inputs.cols + 2 == weights_.rows && out.rows == inputs.rows && out.cols == weights_.cols,
          "the inputs or the output do not fit the centres");
  Team team(context, 2.0 * inputs.rows * weights_.rows * weights_.cols);
  const Index group = std::min(kGroup, inputs.rows);
  const Matrix<float> extended = padded(team.size() * group, weights_.rows);
  const Matrix<float> values = padded(extended.rows, out.cols),
                      slopes = padded(extended.rows, out.cols);
  team.run([&](int thread) {
    const Range rows = split(inputs.rows, thread, team.size(), kStrip);
    const Index mine = thread * group;
    for (Index first = rows.begin; first < rows.end && team.carry_on(); first += group) {
      const Index count = std::min(group, rows.end - first);
      for (Index i = 0; i < count; ++i) {
        const float* x = inputs[first + i];
        float* row = extended[mine + i];
        row[0] = 1, row[1] = float(std::inner_product(x, x + inputs.cols, x, 0.0));
        std::copy_n(x, inputs.cols, row + 2);
      }
      kernels.activate(
          {as_left(extended, mine), weights_.grid(), count, weights_.rows, weights_.count},
          simd::Activation::exponential, as_grid(values, mine), as_grid(slopes, mine));
      for (Index i = 0; i < count; ++i) std::copy_n(values[mine + i], out.cols, out[first + i]);
    }
  });
}

void add_gram(const simd::Kernels& kernels, const Context& context, View<const float> values,
              View<double> sums) {
  require(sums.rows == values.cols && sums.cols == values.cols, "the sums do not fit the values");
  constexpr Index kDepth = 128;  // Rows summed in float. The equations are too delicate for more.
  const Panels packed(values);
  Team team(context, double(values.rows) * sums.rows * sums.cols / context.ranks);
  const Matrix<float> part = padded(team.size() * kPanel, sums.cols);
  std::atomic<Index> claimed{0};
  team.run([&](int thread) {
    const Index mine = thread * kPanel;
    for (Index panel; (panel = packed.count - 1 - context.rank - context.ranks * claimed++) >= 0;) {
      const Index top = panel * kPanel, height = std::min(kPanel, sums.rows - top);
      for (Index row = 0; row < values.rows && team.carry_on(); row += kDepth) {
        kernels.assign({{packed.grid(row, panel).data, 1, kPanel},
                        packed.grid(row),
                        height,
                        std::min(kDepth, values.rows - row),
                        panel + 1},
                       as_grid(part, mine));
        for (Index i = 0; i < height; ++i) {
          for (Index j = 0; j <= top + i; ++j) sums[top + i][j] += part[mine + i][j];
        }
      }
    }
  });
}

}  // namespace hybridcc::nn
