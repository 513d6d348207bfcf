#include "base/team.hpp"

#include <omp.h>
#include <pthread.h>

#include <thread>
#include <vector>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace hybridcc {
namespace {

constexpr double kLeastFlopsAThread = 1e6;
constexpr std::chrono::milliseconds kPollInterval{50};

// Barriers come every few microseconds, so sleeping is too slow. OpenMP's own barrier spins for
// milliseconds, which stalls a node that has more workers than cores; this one soon yields.
template <class Condition>
void wait_until(Condition done) {
  for (int spins = 0; !done(); ++spins) {
    if (spins > 2000) std::this_thread::yield();
  }
}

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
      next_poll_(std::chrono::steady_clock::now() + kPollInterval) {}

void Team::run(const std::function<void(int)>& body) {
  const auto work = [&](int thread) {
    [[maybe_unused]] const FlushSubnormals flush;
    body(thread);
  };
  if (const int wanted = size_; wanted == 1) {
    work(0);
  } else {
#pragma omp parallel num_threads(wanted)
    {
      // OMP_THREAD_LIMIT or an enclosing region may grant fewer threads.
      if (omp_get_num_threads() != wanted) {
#pragma omp single
        size_ = omp_get_num_threads();
      }
      work(omp_get_thread_num());
    }
  }
  if (error_) std::rethrow_exception(error_);
}

bool Team::carry_on(int thread) {
  if (thread == 0) attempt([&] { poll(); });
  return !failed();
}

bool Team::poll() {
  const auto now = std::chrono::steady_clock::now();
  if (context_.should_stop && now >= next_poll_) {
    next_poll_ = now + kPollInterval;
    stop_asked_ |= context_.should_stop();
  }
  return stop_asked_;
}

void Team::follow() {
  const unsigned seen = generation_.load(std::memory_order_relaxed);
  arrived_.fetch_add(1, std::memory_order_release);
  wait_until([&] { return generation_.load(std::memory_order_acquire) != seen; });
}

void Team::await_followers() {
  wait_until([&] { return arrived_.load(std::memory_order_acquire) == size_ - 1; });
  arrived_.store(0, std::memory_order_relaxed);
}

void run_tasks(const Context& context, Index count, double flops,
               const std::function<void(Index, const Context&)>& task) {
  Team team(context, flops, count);
  std::vector<std::exception_ptr> errors(team.size());
  std::atomic<Index> claimed{0}, idle{0};
  std::atomic<bool> failed{false};
  team.run([&](int thread) {
    try {
      Context own;
      own.should_stop = [&] { return !team.carry_on(thread) || failed; };
      for (Index i; !own.should_stop() && (i = claimed++) < count;) task(i, own);
    } catch (...) {
      errors[thread] = std::current_exception();
      failed = true;
    }
    ++idle;
    // Only this thread can hear the caller, so it listens until the last task is done.
    if (thread == 0) wait_until([&] { return !team.carry_on(0) || idle == team.size(); });
  });
  for (const auto& error : errors) {
    if (error) std::rethrow_exception(error);
  }
}

}  // namespace hybridcc
