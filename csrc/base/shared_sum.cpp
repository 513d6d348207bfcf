#include "base/shared_sum.hpp"

#include <thread>

namespace hybridcc {

// Sums take turns with two slots a rank, so a rank may post the next while others read this one.
void SharedSum::add(std::span<std::int32_t> words) const {
  const Index ranks = context_.ranks, slot_bytes = round_up(4 * std::ssize(words), kLine);
  require(bytes(ranks, std::ssize(words)) <= std::ssize(memory_), "the shared buffer is too small");
  const auto start = std::chrono::steady_clock::now();
  const auto line = [&](Index rank) {
    return reinterpret_cast<std::int64_t*>(&memory_[rank * kLine]);
  };
  const std::int64_t turn = *line(context_.rank);
  const auto slot = [&](Index rank) {
    return reinterpret_cast<std::int32_t*>(
        &memory_[ranks * kLine + (2 * rank + turn % 2) * slot_bytes]);
  };
  std::ranges::copy(words, slot(context_.rank));
  std::atomic_ref(*line(context_.rank)).store(turn + 1, std::memory_order_release);
  for (Index rank = 0; rank < ranks; ++rank) {
    if (rank == context_.rank) continue;
    for (Index spins = 1; std::atomic_ref(*line(rank)).load(std::memory_order_acquire) <= turn;
         ++spins) {
      if (spins > 2000) std::this_thread::yield();
      if (spins % 10'000 == 0 && context_.should_stop)
        context_.should_stop();  // It throws on a signal.
    }
    const std::int32_t* theirs = slot(rank);
    for (std::size_t i = 0; i < words.size(); ++i) words[i] += std::uint32_t(theirs[i]);
  }
  line(context_.rank)[1] +=
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

}  // namespace hybridcc
