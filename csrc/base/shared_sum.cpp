#include "base/shared_sum.hpp"

#include "base/wait.hpp"

namespace hybridcc {
namespace {

void add_to(std::int32_t* total, const std::int32_t* more, Range range) {
#pragma omp simd
  for (Index i = range.begin; i < range.end; ++i) total[i] += std::uint32_t(more[i]);
}

}  // namespace

void SharedSum::add(std::span<std::int32_t> words) const {
  const Index ranks = context_.ranks, own = context_.rank, count = std::ssize(words);
  require(bytes(ranks, count) <= std::ssize(memory_), "the shared buffer is too small");
  const auto start = std::chrono::steady_clock::now();
  const auto slot = [&](Index number) {
    return reinterpret_cast<std::int32_t*>(
        &memory_[ranks * kLine + number * round_up(4 * count, kLine)]);
  };
  if (ranks == 2) {  // With two slots each, one may post the next sum while the other reads this.
    const Index turn = 2 * (line(own)[kSums] % 2);
    std::ranges::copy(words, slot(turn + own));
    meet();
    add_to(words.data(), slot(turn + 1 - own), {0, count});
  } else {  // Each adds up one slice of all ranks' words.
    std::ranges::copy(words, slot(own));
    meet();
    const Range mine = split(count, own, ranks, kLine / 4);
    for (Index rank = 0; rank < ranks; ++rank) {
      if (rank != own) add_to(words.data(), slot(rank), mine);
    }
    std::copy_n(words.data() + mine.begin, mine.size(), slot(ranks) + mine.begin);
    meet();
    std::copy_n(slot(ranks), count, words.data());
  }
  ++line(own)[kSums];
  line(own)[kNanoseconds] +=
      std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

void SharedSum::meet() const {
  const auto meetings = [&](Index rank) { return std::atomic_ref(line(rank)[kMeetings]); };
  const std::int64_t number = meetings(context_.rank).load(std::memory_order_relaxed) + 1;
  meetings(context_.rank).store(number, std::memory_order_release);
  for (Index rank = 0; rank < context_.ranks; ++rank) {
    wait_until(
        Waiter::spare, [&] { return meetings(rank).load(std::memory_order_acquire) >= number; },
        [&] {
          if (context_.should_stop) context_.should_stop();  // It throws on a signal.
        });
  }
}

}  // namespace hybridcc
