#include "nn/scaler.hpp"

namespace hybridcc::nn {
namespace {

constexpr double kUnbounded = 1e150;  // As in a model file.

}  // namespace

Scaler::Scaler(std::span<const double> centre, std::span<const double> gain,
               std::span<const float> low, std::span<const float> high, Index columns,
               const std::optional<Expansion>& expansion)
    : centre_(centre.begin(), centre.end()),
      gain_(gain.begin(), gain.end()),
      low_(low.begin(), low.end()),
      high_(high.begin(), high.end()),
      gaps_(centre.size()),
      columns_(columns),
      direct_(columns) {
  require(gain.size() == centre.size() && low.size() == centre.size() &&
              high.size() == centre.size() &&
              inputs() == (expansion ? expansion->wiring.rows : columns),
          "the scaling does not fit the inputs");
  if (!expansion) return;
  const std::vector<Input> all = checked_inputs(*expansion, columns);
  values_ = expansion->values;
  for (direct_ = 0; direct_ < inputs(); ++direct_) {
    const Input& in = all[direct_];
    const bool whole = in.kind == Expansion::ramp && in.low <= -kUnbounded && in.high >= kUnbounded;
    if (!whole || in.slope != 0 || in.source != direct_) break;
    gaps_[direct_] = float((in.fill - centre[direct_]) * gain[direct_]);
  }
  for (Index first = direct_; first < inputs(); first += kBlock)
    blocks_.emplace_back(std::span(all).subspan(first, std::min(kBlock, inputs() - first)));
}

}  // namespace hybridcc::nn
