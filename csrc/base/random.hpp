// Random numbers that depend on their keys alone, and so not on who draws them, or when.
#pragma once

#include <cstdint>

#include "base/matrix.hpp"

namespace hybridcc {

class Random {
 public:
  template <class... Keys>
  explicit Random(Keys... keys) {
    ((state_ = next() ^ std::uint64_t(keys)), ...);
  }

  // Uniform over [0, count).
  Index below(Index count) { return Index(static_cast<unsigned __int128>(next()) * count >> 64); }

  // Steele, Lea and Flood's SplitMix64.
  std::uint64_t next() {
    std::uint64_t x = state_ += 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
  }

 private:
  std::uint64_t state_ = 0;
};

}  // namespace hybridcc
