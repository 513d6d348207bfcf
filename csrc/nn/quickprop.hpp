// Fahlman's Quickprop: each weight jumps to the minimum of a parabola through its last two slopes.
#pragma once

#include <cmath>

#include "base/matrix.hpp"

namespace hybridcc::nn {

struct QuickpropSettings {
  float rate = 0;    // ε
  float growth = 2;  // μ: no step is more than this many times the last
  float decay = 0;
  // Training ends after `patience` epochs in which the score has changed by less than the share
  // `least_change`, or after `max_epochs`.
  Index patience = 8, max_epochs = 200;
  float least_change = 0.01f;
};

// The state of one weight.
class Quickprop {
 public:
  void step(float& weight, float gradient, const QuickpropSettings& s) {
    const float slope = gradient + s.decay * weight;
    float change = 0;
    if (last_change_ == 0) {
      change = -s.rate * slope;
    } else {
      // Positive while the weight is still moving downhill.
      const float sign = last_change_ < 0 ? 1.0f : -1.0f;
      if (sign * slope > 0) change = -s.rate * slope;
      const bool too_far = sign * slope >= s.growth / (1 + s.growth) * sign * last_slope_;
      change += last_change_ * (too_far ? s.growth : slope / (last_slope_ - slope));
    }
    // Steps can double every epoch on a plateau; the bound keeps the weights finite.
    last_change_ = std::clamp(change, -kLargestStep, kLargestStep);
    last_slope_ = slope;
    weight += last_change_;
  }

 private:
  static constexpr float kLargestStep = 100;
  float last_change_ = 0, last_slope_ = 0;
};

class Patience {
 public:
  explicit Patience(const QuickpropSettings& settings) : settings_(settings) {}

  bool exhausted(double score) {
    if (epochs_++ == 0 || std::abs(score - mark_) > mark_ * settings_.least_change) {
      mark_ = score;
      deadline_ = epochs_ + settings_.patience;
    }
    return epochs_ >= deadline_ || epochs_ > settings_.max_epochs;
  }

 private:
  const QuickpropSettings& settings_;
  Index epochs_ = 0, deadline_ = 0;
  double mark_ = 0;
};

}  // namespace hybridcc::nn
