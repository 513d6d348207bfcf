#include "nn/hopfield.hpp"

#include <numeric>

namespace hybridcc::nn {
namespace {

int sign_at(const std::uint64_t* bits, Index i) { return 2 * int(bits[i / 64] >> i % 64 & 1) - 1; }

}  // namespace

Hopfield::Hopfield(Bits patterns, Index neurons)
    : patterns_(patterns.rows, patterns.cols), members_(neurons), starts_{0} {
  require(patterns.rows > 0 && neurons > 0 && neurons < 1 << 24 &&
              patterns.cols == ceil_div(neurons, 64),
          "the patterns do not fit the neurons");
  std::copy_n(patterns.data, patterns.rows * patterns.cols, patterns_.data);
  std::iota(members_.begin(), members_.end(), 0);
  std::vector<std::int32_t> ends{std::int32_t(neurons)};
  for (Index p = 0; p < patterns.rows; ++p) {
    std::vector<std::int32_t> finer;
    auto begin = members_.begin();
    for (const std::int32_t end : ends) {
      const auto last = members_.begin() + end;
      const auto cut =
          std::partition(begin, last, [&](Index i) { return sign_at(patterns[p], i) > 0; });
      if (cut != begin && cut != last) finer.push_back(std::int32_t(cut - members_.begin()));
      finer.push_back(end);
      begin = last;
    }
    ends = std::move(finer);
  }
  for (const std::int32_t end : ends) {
    for (Index p = 0; p < patterns.rows; ++p) {
      signs_.push_back(std::int8_t(sign_at(patterns[p], members_[end - 1])));
    }
    starts_.push_back(end);
  }
}

// With M patterns ξ and their overlaps m with the state s, neuron i's field is Σ ξᵢ m − M sᵢ. So
// where the sum is M or more in size a whole group takes its sign, and elsewhere each neuron flips.
void Hopfield::recall(const simd::Kernels& kernels, const std::uint64_t* probe, Index most_updates,
                      std::int32_t* overlaps, std::int32_t* updates) const {
  const Index count = patterns(), groups = std::ssize(starts_) - 1;
  for (Index p = 0; p < count; ++p) {
    overlaps[p] =
        std::int32_t(neurons() - 2 * kernels.hamming(probe, patterns_[p], patterns_.cols));
    updates[p] = -1;
  }
  std::vector<Index> now(overlaps, overlaps + count), next(count), spins(groups);
  const auto spin = [&](Index group, Index update) {  // The sum of a group's states.
    Index sum = update > 0 ? spins[group] : 0;
    for (Index i = starts_[group]; update == 0 && i < starts_[group + 1]; ++i) {
      sum += sign_at(probe, members_[i]);
    }
    return sum;
  };
  for (Index update = 0; update <= most_updates; ++update) {
    bool flips = false;
    std::ranges::fill(next, 0);
    for (Index group = 0; group < groups; ++group) {
      const std::int8_t* signs = &signs_[group * count];
      const Index field = std::inner_product(signs, signs + count, now.begin(), Index{0});
      const Index size = starts_[group + 1] - starts_[group];
      flips |= std::abs(field) < count;
      spins[group] = field >= count ? size : field <= -count ? -size : -spin(group, update);
      for (Index p = 0; p < count; ++p) next[p] += signs[p] * spins[group];
    }
    // Equal overlaps with no flip mean that no later update changes the overlaps either.
    if (next == now && !flips) {
      for (Index p = 0; p < count; ++p)
        updates[p] = now[p] == neurons() ? std::int32_t(update) : -1;
      return;
    }
    std::swap(now, next);
  }
}

void recall(const simd::Kernels& kernels, const Context& context,
            std::span<const Hopfield* const> networks, Bits probes, Index most_updates,
            View<std::int32_t> overlaps, View<std::int32_t> updates) {
  Index patterns = 0;
  for (const Hopfield* network : networks) {
    require(probes.cols == ceil_div(network->neurons(), 64), "the probes do not fit a network");
    patterns += network->patterns();
  }
  for (const auto& out : {overlaps, updates}) {
    require(out.rows == probes.rows && out.cols == patterns, "an output has the wrong shape");
  }
  const double flops = 100.0 * probes.rows * patterns * probes.cols;
  run_tasks(context, probes.rows, flops, [&](Index i, const Context&) {
    Index column = 0;
    for (const Hopfield* network : networks) {
      network->recall(kernels, probes[i], most_updates, overlaps[i] + column, updates[i] + column);
      column += network->patterns();
    }
  });
}

}  // namespace hybridcc::nn
