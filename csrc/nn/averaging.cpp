#include "nn/averaging.hpp"

#include <cmath>

namespace hybridcc::nn {
namespace {

// Changes travel in fixed point, so that the order in which MPI adds them does not show.
constexpr float kScale = 1 << 24, kLargest = 100;
constexpr float kMomentum = 0.4f;

}  // namespace

Averager::Averager(const Context& context, const Averaging& settings, Runs weights)
    : context_(context), settings_(settings), weights_(std::move(weights)) {
  for (const auto run : weights_) common_.insert(common_.end(), run.begin(), run.end());
  velocity_.resize(common_.size());
  words_.resize(common_.size() + 1);
}

bool Averager::after_step(double pace, bool last, bool wants_to_stop) {
  if ((drift_ += pace) < double(settings_.period) && !last) return false;
  drift_ = 0;
  const auto each_weight = [&](auto visit) {
    std::size_t i = 0;
    for (const auto run : weights_) {
      for (float& weight : run) visit(weight, i++);
    }
  };
  each_weight([&](float weight, std::size_t i) {
    const float change = weight - common_[i];
    words_[i] = std::abs(change) < kLargest ? std::int32_t(change * kScale * settings_.share) : 0;
  });
  words_.back() = wants_to_stop;
  context_.add_over_ranks(words_);
  each_weight([&](float& weight, std::size_t i) {
    const float change = float(words_[i]) / kScale;
    velocity_[i] = kMomentum * velocity_[i] + change;
    weight = common_[i] += change + kMomentum * velocity_[i];
  });
  return true;
}

}  // namespace hybridcc::nn
