// Copies to shared memory. Each spoils its target at once, and arrives as late as it may.
#pragma once

#include <cuda_runtime.h>

#include <deque>

namespace emulator {

struct Copy {
  void* to;
  const void* from;
  std::size_t bytes, group;
};
struct Pipeline {
  std::deque<Copy> copies;
  std::size_t groups = 0;
};
inline Pipeline pipelines[256];

}  // namespace emulator

inline void __pipeline_memcpy_async(void* to, const void* from, std::size_t bytes) {
  emulator::expect((std::size_t(to) | std::size_t(from)) % bytes == 0);
  emulator::Pipeline& own = emulator::pipelines[threadIdx.x];
  std::memset(to, 0xff, bytes);
  own.copies.push_back({to, from, bytes, own.groups});
}

inline void __pipeline_commit() { ++emulator::pipelines[threadIdx.x].groups; }

inline void __pipeline_wait_prior(std::size_t pending) {
  auto& [copies, groups] = emulator::pipelines[threadIdx.x];
  for (; !copies.empty() && copies.front().group + pending < groups; copies.pop_front())
    std::memcpy(copies.front().to, copies.front().from, copies.front().bytes);
}
