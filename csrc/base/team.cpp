#include "base/team.hpp"

#include <omp.h>
#include <pthread.h>

#include "base/contention.hpp"
#include "base/wait.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hybridcc {
namespace {

constexpr double kLeastFlopsAThread = 1e6;
constexpr std::chrono::milliseconds kPollInterval{50};

constexpr std::uint64_t kDismissed = UINT64_MAX, kPhasesAWatch = 4;

// Decaying optimiser moments become subnormal, which many x86 cores handle a hundred times slower.
class FlushSubnormals {
#if defined(__x86_64__)
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | _MM_FLUSH_ZERO_ON); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }

 private:
  unsigned saved_ = _mm_getcsr();
#endif
};

// A forked child inherits libgomp's pool without its threads, and would wait for them for ever.
// Releasing the pool first lets parent and child each start a new one.
[[maybe_unused]] const int fork_handler =
    pthread_atfork([] { omp_pause_resource_all(omp_pause_soft); }, nullptr, nullptr);

}  // namespace

Range split(Index count, Index part, Index parts, Index grain) {
  const Index grains = ceil_div(count, grain);
  const auto edge = [&](Index i) { return std::min(count, grains * i / parts * grain); };
  return {edge(part), edge(part + 1)};
}

Team::Team(const Context& context, double flops, Index pieces)
    : context_(context),
      size_(int(std::max(
          1.0, std::min({flops / kLeastFlopsAThread, double(pieces), double(context.threads)})))),
      slots_(size_ > 1 ? size_ : 0),
      next_poll_(std::chrono::steady_clock::now() + kPollInterval) {}

void Team::lead(const std::function<void()>& body, bool lasting) {
  // While cores are scarce, the others are called only to a job that may outlast that.
  phase_ = 0, working_ = contention::allowed(size_);
  for (Slot& slot : slots_) slot.state = 0;
  const int called = lasting ? size_ : working_.load();
  if (called == 1) {
    [[maybe_unused]] const FlushSubnormals flush;
    return body();
  }
  std::exception_ptr error;
  std::atomic<int> left{0};
  // OMP_THREAD_LIMIT or an enclosing region may grant fewer threads. The leader makes up for them.
#pragma omp parallel num_threads(called)
  {
    [[maybe_unused]] const FlushSubnormals flush;
    if (const int number = omp_get_thread_num(); number > 0) {
      serve(number);
      ++left;
    } else {
      try {
        body();
      } catch (...) {
        error = std::current_exception();
      }
      phase_.store(kDismissed, std::memory_order_release);
      // OpenMP's own wait would spin for milliseconds, perhaps on the core that the others need.
      wait_until(Waiter::needed, [&] { return left == omp_get_num_threads() - 1; }, [] {});
    }
  }
  if (error) std::rethrow_exception(error);
}

void Team::share(Call call, const void* piece) {
  if (size_ == 1) {
    call(piece, 0);
  } else {
    call_ = call, piece_ = piece;
    const std::uint64_t phase = phase_.load(std::memory_order_relaxed) + 1;
    phase_.store(phase, std::memory_order_release);
    call(piece, 0);
    if (phase % kPhasesAWatch == 1) {
      working_.store(contention::allowed(size_), std::memory_order_relaxed);
      contention::watch(working_);
    }
    // Its own further pieces come first, and then any that nobody has begun.
    for (const int stride : {working_.load(std::memory_order_relaxed), 1}) {
      for (int number = stride; number < size_; number += stride) try_piece(number, phase);
    }
    for (const Slot& slot : std::span(slots_).subspan(1)) {
      wait_until(
          Waiter::needed, [&] { return slot.state.load(std::memory_order_acquire) == 2 * phase; },
          [&] { carry_on(); });
    }
  }
  if (error_) std::rethrow_exception(error_);
}

void Team::serve(int number) {
  for (std::uint64_t seen = 0, phase = 0;; seen = phase) {
    wait_until(
        Waiter::spare, [&] { return (phase = phase_.load(std::memory_order_acquire)) != seen; },
        [] {});
    if (phase == kDismissed) return;
    const int working = working_.load(std::memory_order_relaxed);
    if (number >= working) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
      continue;
    }
    for (int piece = number; piece < size_; piece += working) try_piece(piece, phase);
    if (phase % kPhasesAWatch == 1) contention::watch(working);
  }
}

void Team::try_piece(int number, std::uint64_t phase) {
  std::atomic<std::uint64_t>& state = slots_[number].state;
  std::uint64_t open = 2 * (phase - 1);
  if (state.load(std::memory_order_relaxed) != open) return;
  if (!state.compare_exchange_strong(open, open + 1, std::memory_order_acquire)) return;
  call_(piece_, number);
  state.store(2 * phase, std::memory_order_release);
}

bool Team::carry_on() {
  if (std::this_thread::get_id() == leader_ && !error_) {
    try {
      poll();
    } catch (...) {
      error_ = std::current_exception();
      failed_.store(true, std::memory_order_relaxed);
    }
  }
  return !failed_.load(std::memory_order_relaxed);
}

bool Team::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (context_.should_stop && now >= next_poll_) {
    next_poll_ = now + kPollInterval;
    stop_asked_ |= context_.should_stop();
  }
  return stop_asked_;
}

void run_tasks(const Context& context, Index count, double flops,
               const std::function<void(Index, const Context&)>& task) {
  Team team(context, flops, count);
  std::vector<std::exception_ptr> errors(team.size());
  std::atomic<Index> claimed{0};
  std::atomic<bool> failed{false};
  team.run([&](int thread) {
    try {
      Context own;
      own.should_stop = [&] { return !team.carry_on() || failed; };
      for (Index i; !own.should_stop() && (i = claimed++) < count;) task(i, own);
    } catch (...) {
      errors[thread] = std::current_exception();
      failed = true;
    }
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace hybridcc
