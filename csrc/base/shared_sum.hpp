// Sums over the ranks of one node, through memory that they share. A step of training can be
// shorter than the way to MPI and back.
#pragma once

#include "base/team.hpp"

namespace hybridcc {

class SharedSum {
 public:
  // Each rank has a line of 64 bytes. It starts with the sums taken, and the nanoseconds they took.
  // Slots of words follow.
  static Index bytes(Index ranks, Index words) {
    return ranks * kLine + (ranks + 2) * round_up(4 * words, kLine);
  }

  // The memory is zero, and aligned to 8 bytes.
  SharedSum(std::span<std::uint8_t> memory, const Context& context)
      : memory_(memory), context_(context) {}

  // Like Context::add_over_ranks. Every call has the same number of words.
  void add(std::span<std::int32_t> words) const;

 private:
  static constexpr Index kLine = 64;
  enum { kSums, kNanoseconds, kMeetings };

  std::int64_t* line(Index rank) const {
    return reinterpret_cast<std::int64_t*>(&memory_[rank * kLine]);
  }
  void meet() const;

  std::span<std::uint8_t> memory_;
  const Context& context_;
};

}  // namespace hybridcc
