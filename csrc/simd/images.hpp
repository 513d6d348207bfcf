// Patches, pooling and patterns. Only for kernels.cpp.
#pragma once

#include "simd/vector.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

template <class Vector>
SIMD_INLINE void cut_patches_by(const Patches p) {
  for (Index i = 0; i < p.count; ++i) {
    const float* from = p.map + p.corners[i];
    float* to = p.rows + i * p.stride;
    for (Index y = 0; y < p.side; ++y, from += p.pitch, to += p.run) {
      Index j = 0;
      do store(to + j, load<Vector>(from + j));
      while ((j += sizeof(Vector) / sizeof(float)) < p.run);
    }
  }
}

void cut_patches(const Patches& p) {
  using Four = float __attribute__((vector_size(16)));
  p.run <= 4 ? cut_patches_by<Four>(p) : cut_patches_by<Floats>(p);
}

void add_patches(const Patches& patches) {
  const Patches p = patches;
  for (Index i = 0; i < p.count; ++i) {
    float* to = p.map + p.corners[i];
    const float* from = p.rows + i * p.stride;
    for (Index y = 0; y < p.side; ++y, to += p.pitch, from += p.run) {
      Index j = 0;
      for (; j + kLanes <= p.run; j += kLanes) store(to + j, load(to + j) + load(from + j));
      for (; j < p.run; ++j) to[j] += from[j];
    }
  }
}

void pool(const Windows& windows) {
  const Windows w = windows;
  for (Index i = 0; i < w.count; ++i) {
    for (Index j = 0; j < w.cols; j += kLanes) {
      Floats best{};
      Ints winner = Ints{} + 4;
      for (int k = 0; k < 4; ++k) {
        const Floats sum = load(w.sums + (4 * i + k) * w.cols + j);
        winner = sum > best ? Ints{} + k : winner;
        best = max(best, sum);
      }
      store(w.values + i * w.cols + j, best);
      store(w.winners + i * w.cols + j, narrow(winner));
    }
  }
}

void unpool(const Windows& windows) {
  const Windows w = windows;
  for (Index i = 0; i < w.count; ++i) {
    for (Index j = 0; j < w.cols; j += kLanes) {
      const Ints winner = widen(w.winners + i * w.cols + j);
      const Floats value = load(w.values + i * w.cols + j);
      for (int k = 0; k < 4; ++k) {
        store(w.sums + (4 * i + k) * w.cols + j, winner == k ? value : Floats{});
      }
    }
  }
}

Index hamming(const std::uint64_t* a, const std::uint64_t* b, Index words) {
  Index count = 0;
  for (Index i = 0; i < words; ++i) count += __builtin_popcountll(a[i] ^ b[i]);
  return count;
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
