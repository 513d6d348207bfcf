#include "base/contention.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <fstream>

namespace hybridcc::contention {
namespace {

// In nanoseconds.
constexpr std::int64_t kInterval = 8'000'000, kShortestRest = 100'000'000,
                       kLongestRest = 1'600'000'000;

std::atomic<int> limit{0};
std::atomic<std::int64_t> limited_until{0}, rest{kShortestRest};

std::int64_t now() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// How long this thread has been ready to run but without a core; 0 where Linux does not say.
std::int64_t time_queued() {
  std::int64_t running = 0, queued = 0;
  std::ifstream("/proc/thread-self/schedstat") >> running >> queued;
  return queued;
}

}  // namespace

int allowed(int wanted) {
  if (wanted == 1 || now() >= limited_until.load(std::memory_order_relaxed)) return wanted;
  return std::clamp(limit.load(std::memory_order_relaxed), 1, wanted);
}

void watch(int working) {
  thread_local std::int64_t last = 0, last_queued = 0, strikes = 0;
  const std::int64_t time = now();
  if (working == 1 || time - last < kInterval) return;
  const std::int64_t queued = time_queued(), since_limit = time - limited_until;
  // Threads that have just woken may briefly share a core, so one bad interval proves nothing.
  strikes = 4 * (queued - last_queued) > time - last ? strikes + 1 : 0;
  last = time, last_queued = queued;
  if (strikes < 2 || (since_limit < 0 && working > limit)) return;
  rest = since_limit < rest ? std::min(2 * rest, kLongestRest) : kShortestRest;
  limit = working / 2, limited_until = time + rest, strikes = 0;
}

}  // namespace hybridcc::contention
