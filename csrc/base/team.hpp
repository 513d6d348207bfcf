// The threads that run one phase together, and their link to the caller.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>

#include "base/matrix.hpp"

namespace hybridcc {

struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
};

// Part `part` of `parts` near-equal parts of [0, count), cut at multiples of `grain`.
Range split(Index count, Index part, Index parts, Index grain = 1);

inline Range split(Range whole, Index part, Index parts) {
  const Range within = split(whole.size(), part, parts);
  return {whole.begin + within.begin, whole.begin + within.end};
}

// Where a phase runs. Callbacks are only ever called on the thread that started the phase.
struct Context {
  int threads = 1;
  int rank = 0, ranks = 1;
  // Replaces each word by its wrapping sum over all ranks. Needed when ranks > 1.
  std::function<void(std::span<std::int32_t>)> add_over_ranks;
  // Called about 20 times a second. Returns true to end training early; may throw.
  std::function<bool()> should_stop;
  // Whether each rank has rows of its own. Otherwise all have the same rows, and split the work.
  bool sharded = false;
  // Like add_over_ranks, for shards, but it returns at once. Calling the result helps the sum
  // along; calling it with `wait` finishes it.
  using PendingSum = std::function<void(bool wait)>;
  std::function<PendingSum(std::span<std::int32_t>)> start_adding = {};
};

class Team {
 public:
  // Uses fewer threads than the context allows when `flops` between barriers is too little to
  // share, or comes in too few `pieces`.
  Team(const Context& context, double flops, Index pieces = PTRDIFF_MAX);

  // Runs body(thread) on every thread. Throws what a callback threw, once all have left.
  // The body itself must not throw, so it must not allocate.
  void run(const std::function<void(int)>& body);

  int size() const { return size_; }

  // Waits for all threads. Thread 0 then runs `alone`, before any of them goes on.
  // Returns false, on all threads alike, once a callback has thrown.
  template <class Action>
  [[nodiscard]] bool meet(int thread, Action&& alone) {
    if (thread == 0) {
      await_followers();
      attempt(alone);
      healthy_ = !failed();
      generation_.fetch_add(1, std::memory_order_release);
    } else {
      follow();
    }
    return healthy_;
  }
  void meet(int thread) {
    static_cast<void>(meet(thread, [] {}));
  }

  // For loops without barriers: lets thread 0 poll, and says whether to shrinkage on.
  bool carry_on(int thread);

  // Whether the caller has asked to stop. Only for thread 0, inside `meet`.
  bool poll();

 private:
  bool failed() const { return failed_.load(std::memory_order_relaxed); }
  template <class Action>
  void attempt(Action&& action) {
    if (failed()) return;
    try {
      action();
    } catch (...) {
      error_ = std::current_exception();
      failed_.store(true, std::memory_order_relaxed);
    }
  }
  void follow();
  void await_followers();

  const Context& context_;
  int size_;
  bool stop_asked_ = false;
  std::chrono::steady_clock::time_point next_poll_;
  std::exception_ptr error_;
  std::atomic<bool> failed_{false};
  alignas(64) std::atomic<int> arrived_{0};
  alignas(64) std::atomic<unsigned> generation_{0};
  bool healthy_ = true;
};

// Calls task(number, context) for each number below `count`, in order, as threads come free. A task
// may allocate and throw. Its context has one thread, and asks it to stop once another has failed.
void run_tasks(const Context& context, Index count, double flops,
               const std::function<void(Index, const Context&)>& task);

}  // namespace hybridcc
