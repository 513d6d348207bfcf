// The threads that run one phase together, and their link to the caller.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <functional>
#include <span>
#include <thread>
#include <vector>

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
};

// The calling thread leads, and hands out phases. A phase has one piece for each thread, and the
// leader takes any piece whose thread has not turned up. So a thread that has lost its core to
// another process holds nobody up.
class Team {
 public:
  // Uses fewer threads than the context allows when the `flops` of a phase are too few to share,
  // or come in too few `pieces`.
  Team(const Context& context, double flops, Index pieces = PTRDIFF_MAX);

  int size() const { return size_; }

  // Runs `body` on this thread, while the others stand by for its calls of `each`. It may throw.
  // A `lasting` body takes a second or so.
  void lead(const std::function<void()>& body, bool lasting = false);

  // Calls piece(number) for each number below size(), and waits for all. Only within `lead`.
  // A piece must not throw, so it must not allocate.
  template <class Piece>
  void each(const Piece& piece) {
    share([](const void* self, int number) { (*static_cast<const Piece*>(self))(number); }, &piece);
  }

  // Leads a single phase.
  template <class Piece>
  void run(const Piece& piece) {
    lead([&] { each(piece); });
  }

  // For long pieces: lets the leader poll. False once that has thrown, which `each` then does.
  bool carry_on();

  // Whether the caller has asked to stop. Only for the leader.
  bool poll();

 private:
  using Call = void (*)(const void*, int);
  // Twice the number of the phase that is over, plus 1 while the next is being done.
  struct alignas(64) Slot {
    std::atomic<std::uint64_t> state{0};
  };

  void share(Call call, const void* piece);
  void serve(int number);
  void try_piece(int number, std::uint64_t phase);

  const Context& context_;
  const int size_;
  const std::thread::id leader_ = std::this_thread::get_id();
  std::vector<Slot> slots_;
  std::atomic<bool> failed_{false};
  std::exception_ptr error_;
  alignas(64) bool stop_asked_ = false;
  std::chrono::steady_clock::time_point next_poll_;
  alignas(64) std::atomic<std::uint64_t> phase_{0};
  std::atomic<int> working_{1};  // The other threads rest, while cores are scarce.
  Call call_ = nullptr;
  const void* piece_ = nullptr;
};

// Calls task(number, context) for each number below `count`, in order, as threads come free. A task
// may allocate and throw. Its context has one thread, and asks it to stop once another has failed.
void run_tasks(const Context& context, Index count, double flops,
               const std::function<void(Index, const Context&)>& task);

}  // namespace hybridcc
