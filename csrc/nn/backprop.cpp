#include "nn/backprop.hpp"

#include <numeric>
#include <optional>
#include <utility>

#include "base/random.hpp"
#include "nn/dense.hpp"
#include "nn/int8_layer.hpp"

namespace hybridcc::nn {
namespace {

using detail::Dense;
using detail::Signals;

// A layer with fewer inputs is worked out sooner than its values could cross between ranks.
constexpr Index kLeastSharedFanIn = 128;
constexpr Index kMostReports = 20;

// Convolutions are shared by images, and their gradients added as integers. Dense layers are
// shared by units, and ranks then swap their parts. Neither shows in the result.
class Trainer {
 public:
  Trainer(const simd::Kernels& kernels, const Context& context, const BackpropJob& job)
      : kernels_(kernels),
        context_(context),
        job_(job),
        settings_(job.settings),
        steps_an_epoch_(ceil_div(std::ssize(job.examples.rows), settings_.batch)),
        largest_batch_(ceil_div(std::ssize(job.examples.rows), steps_an_epoch_)),
        team_(context, 0.3 * job.flops_a_row() * largest_batch_),
        order_(job.examples.rows.size()),
        row_errors_(largest_batch_),
        features_(kernels, {job.examples.inputs}),
        rows_(2, largest_batch_),
        lines_(team_.size(), has_images() ? 0 : largest_batch_ * features_.lines_a_row()),
        lookaheads_(team_.size(), 4) {
    std::iota(order_.begin(), order_.end(), 0);
    if (has_images()) convolver_.emplace(kernels, job.convolutions, largest_batch_, team_.size());
    signals_.emplace_back(largest_batch_,
                          convolver_ ? convolver_->features() : job.examples.inputs.cols);
    for (const View<float>& weights : job.layers) {
      require(weights.rows == 1 + signals_.back().units && weights.cols > 0,
              "a layer does not fit what precedes it");
      const bool last = &weights == &job.layers.back();
      const bool shared = !last && !convolver_ && weights.rows > kLeastSharedFanIn;
      const Index panels = ceil_div(weights.cols, kPanel);
      layers_.emplace_back(kernels, weights, last ? simd::Activation::identity : job.activation,
                           shared ? split(panels, context.rank, context.ranks) : Range{0, panels});
      shared_.push_back(shared && context.ranks > 1);
      signals_.emplace_back(largest_batch_, weights.cols);
    }
    begin_step();
  }

  std::vector<double> run(const Report& report) {
    share_first_layer();
    team_.lead([&] {
      while (!done_) {
        forward();
        find_errors(report);
        if (done_) break;
        backward();
        update();
      }
    });
    for (int thread = 0; thread < std::ssize(int8_); ++thread)
      int8_[thread].copy_to(own_weights(thread));
    if (!int8_.empty()) layers_.front().parameters.weights = Panels(job_.layers.front());
    if (shared_.front()) swap_weights(0);
    for (std::size_t l = 0; l < layers_.size(); ++l) layers_[l].weights().copy_to(job_.layers[l]);
    if (convolver_) convolver_->write_back();
    return std::move(errors_);
  }

 private:
  bool has_images() const { return !job_.convolutions.filters.empty(); }
  Index batch() const { return batch_.size(); }
  Range batch_at(Index step) const {
    return split(std::ssize(order_), step % steps_an_epoch_, steps_an_epoch_);
  }
  const float* input(Index i) const { return job_.examples.inputs.floats(rows_[0][i]); }
  Range our_images() const { return split(batch(), context_.rank, context_.ranks); }

  simd::Lookahead& lookahead(int thread) const { return *lookaheads_[thread]; }

  Range own_units(int thread) const {
    const Range panels = split(layers_.front().ours, thread, team_.size());
    const auto edge = [&](Index panel) {
      return std::min(panel * kPanel, job_.layers.front().cols);
    };
    return {edge(panels.begin), edge(panels.end)};
  }

  View<float> own_weights(int thread) const {
    const View<float> all = job_.layers.front();
    return {all.data + own_units(thread).begin, all.rows, own_units(thread).size(), all.stride};
  }

  void share_first_layer() {
    for (int thread = 0; features_.quantised() && thread < team_.size(); ++thread) {
      int8_.emplace_back(kernels_, own_weights(thread), largest_batch_, 1);
    }
  }

  void begin_step() {
    batch_ = batch_at(step_);
    descent_ =
        settings_.descent.at(step_, settings_.epochs * steps_an_epoch_, batch(), settings_.rate);
    if (batch_.begin == 0 && steps_an_epoch_ > 1) {
      Random random(settings_.seed, step_);
      for (Index i = std::ssize(order_) - 1; i > 0; --i)
        std::swap(order_[i], order_[random.below(i + 1)]);
    }
    for (const Index ahead : {0, 1}) {
      const Range places = batch_at(step_ + ahead);
      for (Index i = 0; i < places.size(); ++i)
        rows_[ahead][i] = job_.examples.rows[order_[places.begin + i]];
    }
  }

  void load(int thread) const {
    const Signals& in = signals_.front();
    if (!convolver_) {
      const Range mine = split(batch(), thread, team_.size());
      for (Index i = mine.begin; i < mine.end; ++i) {
        std::copy_n(input(i), in.units, in.row(i));
      }
      return;
    }
    const Range mine = split(our_images(), thread, team_.size());
    for (Index i = mine.begin; i < mine.end; ++i) {
      Random random(settings_.seed, step_, i);
      const auto shift = [&] { return random.below(2 * settings_.shift + 1) - settings_.shift; };
      const Jitter jitter{shift(), shift(), settings_.mirror && random.below(2)};
      convolver_->forward(thread, i, input(i), jitter, in.row(i));
    }
  }

  void forward() {
    if (int8_.empty()) team_.each([&](int thread) { load(thread); });
    if (convolver_ && context_.ranks > 1) {
      swap(signals_.front().values, our_images(), {0, signals_.front().values.stride});
      signals_.front().set_constant();
    }
    for (std::size_t l = 0; l < layers_.size(); ++l) {
      team_.each([&](int thread) { forward(thread, l); });
      if (!shared_[l]) continue;
      swap(signals_[l + 1].values, {0, batch()}, columns(l, kPanel));
      signals_[l + 1].set_constant();
    }
  }

  void forward(int thread, std::size_t l) {
    const Signals& out = signals_[l + 1];
    if (l == 0) lookahead(thread) = next_rows(thread);
    if (l > 0 || int8_.empty()) {
      layers_[l].forward(thread, team_.size(), batch(), signals_[l], out);
    } else if (const Index col = own_units(thread).begin; own_units(thread).size() > 0) {
      int8_[thread].forward(0, features_, {rows_[0], std::size_t(batch())}, 0, job_.activation,
                            as_grid(out.values, 0, kPanel + col), as_grid(out.deltas, 0, col),
                            &lookahead(thread));
    }
  }

  void find_errors(const Report& report) {
    team_.each([&](int thread) { find_errors(thread); });
    error_ = std::accumulate(row_errors_.begin(), row_errors_.begin() + batch(), error_);
    if (batch_.end < std::ssize(order_)) return;
    errors_.push_back(std::exchange(error_, 0) / double(order_.size() * signals_.back().units));
    done_ = !(errors_.back() > settings_.error_goal);
    const Index epochs = std::ssize(errors_), period = ceil_div(settings_.epochs, kMostReports);
    if (report && (done_ || epochs % period == 0 || epochs == settings_.epochs))
      report(epochs - 1, errors_.back());
  }

  void find_errors(int thread) {
    const Signals& out = signals_.back();
    const Range mine = split(batch(), thread, team_.size(), kStrip);
    kernels_.softmax(out.row(mine.begin), mine.size(), out.units, out.values.stride, 0);
    for (Index i = mine.begin; i < mine.end; ++i) {
      const Index example = order_[batch_.begin + i], label = job_.examples.labels[example];
      const float weight = job_.examples.weights[example];
      float *shares = out.row(i), error = 0;
      for (Index j = 0; j < out.units; ++j) {
        const float miss = shares[j] - float(j == label);
        error += miss * miss;
      }
      row_errors_[i] = weight * error;
      const float floor = settings_.smoothing / float(out.units);
      shares[label] -= 1 - settings_.smoothing;
      float* deltas = out.deltas[i];
      for (Index j = 0; j < out.units; ++j) deltas[j] = weight * (shares[j] - floor);
      std::fill(deltas + out.units, deltas + round_up(out.units, kPanel), 0.0f);
    }
  }

  void backward() {
    for (std::size_t l = layers_.size() - 1; l > 0; --l) {
      team_.each([&](int thread) {
        const Range panels = split(layers_[l - 1].ours, thread, team_.size());
        layers_[l].backward(panels, batch(), signals_[l], signals_[l + 1]);
      });
      if (l > 1 && shared_[l - 1]) swap(signals_[l].deltas, {0, batch()}, columns(l - 1, 0));
    }
    if (!convolver_) return;
    team_.each([&](int thread) {
      const Signals& in = signals_.front();
      const Range panels = split(ceil_div(in.units, kPanel), thread, team_.size());
      for (Index i = 0; i < batch(); ++i) {
        std::fill_n(in.deltas[i] + panels.begin * kPanel, panels.size() * kPanel, 1.0f);
      }
      layers_.front().backward(panels, batch(), in, signals_[1]);
    });
  }

  void update() {
    team_.each([&](int thread) { update(thread); });
    for (std::size_t l = 1; l < layers_.size(); ++l) {
      if (shared_[l]) swap_weights(l);
    }
    if (convolver_) {
      const std::span<std::int32_t> sums = convolver_->collect();
      if (context_.ranks > 1) context_.add_over_ranks(sums);
      convolver_->update(descent_);
    }
    // One rank alone may not stop, since the others would wait for it.
    const bool asked = team_.poll() && context_.ranks == 1;
    done_ = ++step_ == settings_.epochs * steps_an_epoch_ || asked;
    begin_step();
  }

  void update(int thread) {
    const Range images = convolver_ ? split(our_images(), thread, team_.size()) : Range{0, 0};
    for (Index i = images.begin; i < images.end; ++i)
      convolver_->backward(thread, i, signals_.front().deltas[i]);
    if (!int8_.empty() && own_units(thread).size() > 0) {
      int8_[thread].update(0, batch(), as_grid(signals_[1].deltas, 0, own_units(thread).begin),
                           descent_, &lookahead(thread));
    }
    for (std::size_t l = !int8_.empty(); l < layers_.size(); ++l) {
      layers_[l].update(thread, team_.size(), batch(), signals_[l], signals_[l + 1], descent_,
                        &lookahead(thread));
    }
  }

  simd::Lookahead next_rows(int thread) const {
    const Range next = batch_at(step_ + 1), all{0, next.begin > 0 && !convolver_ ? next.size() : 0};
    const Range mine = int8_.empty() ? split(all, thread, team_.size()) : all;
    return features_.lookahead({rows_[1] + mine.begin, std::size_t(mine.size())}, lines_[thread]);
  }

  Range columns(std::size_t layer, Index first) const {
    const Range panels = layers_[layer].ours;
    return {first + panels.begin * kPanel, first + panels.end * kPanel};
  }

  void swap_weights(std::size_t layer) const {
    const View<float> slabs = layers_[layer].weights().slabs();
    swap(slabs, layers_[layer].ours, {0, slabs.stride});
  }

  // Gives every rank the whole matrix, of which each has one tile. Adding zeros to the bits of a
  // float leaves them as they are.
  void swap(View<float> matrix, Range rows, Range cols) const {
    for (Index i = 0; i < matrix.rows; ++i) {
      const Range kept = rows.begin <= i && i < rows.end ? cols : Range{0, 0};
      std::fill(matrix[i], matrix[i] + kept.begin, 0.0f);
      std::fill(matrix[i] + kept.end, matrix[i + 1], 0.0f);
    }
    context_.add_over_ranks(
        {reinterpret_cast<std::int32_t*>(matrix.data), std::size_t(matrix.rows * matrix.stride)});
  }

  const simd::Kernels& kernels_;
  const Context& context_;
  const BackpropJob& job_;
  const BackpropSettings& settings_;
  const Index steps_an_epoch_, largest_batch_;
  Team team_;
  std::optional<Convolver> convolver_;
  std::vector<Dense> layers_;
  std::vector<bool> shared_;
  std::vector<Signals> signals_;  // The first layer's inputs, then each layer's outputs.

  std::vector<Index> order_;
  std::vector<float> row_errors_;
  const Features features_;
  Matrix<std::int64_t> rows_;  // Of this batch and the next.
  Matrix<const void*> lines_;
  Matrix<simd::Lookahead> lookaheads_;  // A cache line for each thread.
  std::vector<Int8Layer>
      int8_;  // Each thread's units of the first layer, if the inputs are quantised.
  std::vector<double> errors_;
  double error_ = 0;
  Index step_ = 0;
  Range batch_{};  // Places in order_.
  simd::Step descent_{};
  bool done_ = false;
};

void check(const simd::Kernels& kernels, const BackpropJob& job) {
  const auto& [inputs, rows, labels, weights] = job.examples;
  require(!rows.empty() && labels.size() == rows.size() && weights.size() == rows.size(),
          "each example needs a row, a label and a weight");
  require(!job.layers.empty() && job.settings.batch > 0 && job.settings.epochs > 0 &&
              job.settings.shift >= 0,
          "there must be a layer, a batch and an epoch");
  require(job.convolutions.filters.empty() || inputs.cols == job.convolutions.image.size(),
          "the inputs do not have the images' shape");
  require(!inputs.quantised || (job.convolutions.filters.empty() && job.layers.size() > 1),
          "quantised inputs need a hidden layer to read them");
  Features(kernels, {inputs}).check(rows);
  for (const auto label : labels) {
    require(0 <= label && label < job.layers.back().cols, "label out of range");
  }
}

}  // namespace

double BackpropJob::flops_a_row() const {
  double total = 0, pixels = double(convolutions.image.height * convolutions.image.width);
  for (const auto& filters : convolutions.filters) {
    total += std::exchange(pixels, pixels / 4) * filters.rows * filters.cols;
  }
  for (const auto& weights : layers) total += weights.rows * weights.cols;
  return 6 * total;
}

std::vector<double> backpropagate(const simd::Kernels& kernels, const Context& context,
                                  const BackpropJob& job, const Report& report) {
  check(kernels, job);
  return Trainer(kernels, context, job).run(report);
}

std::vector<std::vector<double>> backpropagate_each(const simd::Kernels& kernels,
                                                    const Context& context,
                                                    std::span<const BackpropJob> jobs,
                                                    const Report& report) {
  double flops = 0;
  for (const auto& job : jobs) {
    flops += job.flops_a_row() * job.examples.rows.size() * job.settings.epochs;
  }
  std::vector<std::vector<double>> errors(jobs.size());
  run_tasks(context, std::ssize(jobs), flops, [&](Index i, const Context& own) {
    errors[i] = backpropagate(kernels, own, jobs[i]);
    if (report && !errors[i].empty()) report(i, errors[i].back());
  });
  return errors;
}

}  // namespace hybridcc::nn
