// Passes over the rows of the caller's table, which the compiler vectorises. Only for kernels.cpp.
#pragma once

#include "simd/vector.hpp"

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

template <class T>
void scale(const T* row, const Columns& columns, float* out) {
  const Columns c = columns;
#pragma omp simd
  for (Index j = 0; j < c.count; ++j) {
    const float z = float((row[j] - c.centre[j]) * c.gain[j]), low = c.low[j], high = c.high[j];
    const float gap = c.gap[j], known = z == z ? z : gap, capped = known < high ? known : high;
    out[j] = capped > low ? capped : low;
  }
}

template <class T>
void add_moments(const T* row, double weight, const Moments& moments) {
  const Moments m = moments;
#pragma omp simd
  for (Index j = 0; j < m.count; ++j) {
    const double d = row[j] - m.origin[j], least = m.low[j], greatest = m.high[j];
    m.sum[j] += weight * d;
    m.square[j] += weight * d * d;
    m.low[j] = d < least ? d : least;
    m.high[j] = d > greatest ? d : greatest;
  }
}

SIMD_INLINE std::uint64_t scramble(std::uint64_t x, std::uint64_t key) {
  const auto wide = static_cast<unsigned __int128>(x ^ (key << 29 | key >> 35)) * key;
  return std::uint64_t(wide) ^ std::uint64_t(wide >> 64);
}

// Values are hashed as floats, two at a time, and a double then adds what its float has lost.
template <class T>
std::uint64_t hash(const T* row, const std::uint64_t* keys, Index count) {
  constexpr Index kRun = 256;
  float singles[kRun + 1];
  std::uint64_t sum = 0;
  for (Index first = 0; first < count; first += kRun, row += kRun, keys += kRun) {
    const Index run = count - first < kRun ? count - first : kRun;
    int lost = 0;
#pragma omp simd reduction(| : lost)
    for (Index j = 0; j < run; ++j) {
      const float value = float(row[j]) + 0.0f;  // Makes −0 into +0.
      singles[j] = value == value ? value : __builtin_nanf("");
      lost |= sizeof(T) > sizeof(float) && value != row[j] && value == value;
    }
    singles[run] = 0;
#pragma GCC unroll 4
    for (Index j = 0; j < run; j += 2) sum += scramble(load<std::uint64_t>(singles + j), keys[j]);
    for (Index j = 0; lost && j < run; ++j) {
      if (singles[j] != row[j] && row[j] == row[j])
        sum += scramble(__builtin_bit_cast(std::uint64_t, double(row[j])), ~keys[j]);
    }
  }
  return scramble(sum, 0x9e3779b97f4a7c15u);
}

template <class T>
constexpr RowKernels<T> kRowKernels{scale<T>, add_moments<T>, hash<T>};

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
