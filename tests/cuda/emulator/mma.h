// The tensor cores' 16 × 16 fragments. A warp's first lane holds all of each, and does all the
// work.
#pragma once

#include <cuda_fp16.h>

#include <cstdint>
#include <type_traits>

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum { mem_row_major };

template <class Use, int M, int N, int K, class T, class Order = row_major>
struct fragment {
  float at[16][16];
};
using Sums = fragment<accumulator, 16, 16, 16, float>;

inline bool works() { return threadIdx.x % 32 == 0; }

// The programming guide asks for 256 bits of the address, and 16 bytes of the pitch.
template <class T>
void expect_aligned(const T* memory, unsigned pitch) {
  emulator::expect(reinterpret_cast<std::uintptr_t>(memory) % 32 == 0 &&
                   pitch * sizeof(T) % 16 == 0);
}

inline void fill_fragment(Sums& sums, float value) {
  for (int i = 0; works() && i < 256; ++i) sums.at[i / 16][i % 16] = value;
}

template <class Use, class Order>
void load_matrix_sync(fragment<Use, 16, 16, 16, __half, Order>& to, const __half* from,
                      unsigned pitch) {
  expect_aligned(from, pitch);
  for (int i = 0; works() && i < 256; ++i) {
    float& value = std::is_same_v<Order, row_major> ? to.at[i / 16][i % 16] : to.at[i % 16][i / 16];
    value = __half2float(from[i / 16 * pitch + i % 16]);
  }
}

inline void store_matrix_sync(float* to, const Sums& sums, unsigned pitch, int) {
  expect_aligned(to, pitch);
  for (int i = 0; works() && i < 256; ++i) to[i / 16 * pitch + i % 16] = sums.at[i / 16][i % 16];
}

template <class A, class B>
void mma_sync(Sums& out, const A& a, const B& b, const Sums& before) {
  if (!works()) return;
  Sums sums = before;
  for (int i = 0; i < 256; ++i) {
    for (int j = 0; j < 16; ++j) sums.at[i / 16][j] += a.at[i / 16][i % 16] * b.at[i % 16][j];
  }
  out = sums;
}

}  // namespace nvcuda::wmma
