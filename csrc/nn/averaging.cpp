#include "nn/averaging.hpp"

namespace hybridcc::nn {
namespace {

// Weights travel in fixed point, so that the order in which MPI adds them does not show.
constexpr float kScale = 1 << 20, kLargest = 2000;
constexpr Index kLag = 4;  // Steps. Twice as many cost accuracy.

}  // namespace

Averager::Averager(const Context& context, const Averaging& settings, Runs weights)
    : context_(context), settings_(settings), weights_(std::move(weights)) {
  std::size_t count = 0;
  for (const auto run : weights_) count += run.size();
  sent_.resize(count);
  words_.resize(count + 1);
}

bool Averager::after_step(double pace, bool last, bool wants_to_stop) {
  drift_ += pace;
  const bool arrives = pending_ && (last || ++waited_ == kLag);
  if (arrives) finish(false);
  if (last || stopped_) {
    start(wants_to_stop);
    finish(true);
    return true;
  }
  if (pending_) {
    pending_(false);
  } else if (drift_ >= double(settings_.period)) {
    start(wants_to_stop);
  }
  return arrives;
}

void Averager::start(bool wants_to_stop) {
  float* copy = sent_.data();
  for (const auto run : weights_) copy = std::ranges::copy(run, copy).out;
  const float factor = kScale * settings_.share;
  for (std::size_t i = 0; i < sent_.size(); ++i) {
    const float capped = sent_[i] < kLargest ? sent_[i] : kLargest;
    words_[i] = std::int32_t((capped > -kLargest ? capped : -kLargest) * factor);
  }
  words_.back() = wants_to_stop;
  pending_ = context_.start_adding(words_);
  drift_ = 0, waited_ = 0;
}

void Averager::finish(bool exactly) {
  pending_(true);
  pending_ = nullptr;
  stopped_ |= words_.back() > 0;
  std::size_t i = 0;
  for (const auto run : weights_) {
    for (float& weight : run) {
      weight = float(words_[i]) * (1 / kScale) + (exactly ? 0 : weight - sent_[i]);
      ++i;
    }
  }
}

}  // namespace hybridcc::nn
