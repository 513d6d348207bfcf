// Waiting for another thread or process, which is usually microseconds away.
#pragma once

#include <chrono>
#include <thread>

namespace hybridcc {

enum class Waiter {
  needed,  // Others depend on it, so it does not hand a whole time slice to a stranger.
  spare,   // It yields at once.
};

// Spins, and soon naps, so that the core goes to whoever is awaited. Calls `idle` between naps.
template <class Condition, class Idle>
void wait_until(Waiter waiter, Condition done, Idle idle) {
  using namespace std::chrono_literals;
  for (int spins = 0; spins < 2000; ++spins) {
    if (done()) return;
  }
  const auto start = std::chrono::steady_clock::now();
  while (!done()) {
    const auto waited = std::chrono::steady_clock::now() - start;
    if (waited > 200us) {
      idle();
      std::this_thread::sleep_for(std::min<std::chrono::nanoseconds>(waited / 16, 1ms));
    } else if (waiter == Waiter::spare) {
      std::this_thread::yield();
    }
  }
}

}  // namespace hybridcc
