// One tile of a matrix product on the tensor cores, which every kernel is built on.
#pragma once

#include <cuda_fp16.h>
#include <mma.h>

#include <cstdint>
#include <cstring>
#include <type_traits>

namespace hybridcc::cuda {

inline constexpr int kRun = 8;  // Halves in one load. Columns are padded with zeros to whole runs.

struct alignas(16) Run {
  __half values[kRun];
};

// A value out of range is capped, but NaN stays NaN.
__device__ inline __half to_half(float x) {
  return __float2half(x > 6e4f ? 6e4f : x < -6e4f ? -6e4f : x);
}

// The compiler would copy a Run one half at a time.
__device__ inline void store(__half* to, const Run& run) {
  uint4 bits;
  memcpy(&bits, &run, sizeof bits);
  *reinterpret_cast<uint4*>(to) = bits;
}

// A row-major matrix, or its rows picks[0], picks[1], …. All beyond its edges is zero.
struct Operand {
  const __half* data;
  int rows, cols;
  const std::int64_t* picks = nullptr;

  __device__ uint4 run(int row, int col) const {
    if (row >= rows || col >= cols) return make_uint4(0, 0, 0, 0);
    const std::int64_t picked = picks ? picks[row] : row;
    return *reinterpret_cast<const uint4*>(data + picked * cols + col);
  }
};

// A block of 2 · Side threads works out Side × Side sums, each warp Side / 2 × 32 of them.
template <int Side>
struct alignas(32) Scratch {
  static constexpr int kThreads = 2 * Side, kDepth = 4096 / Side;
  __half left[4096 + 128 * kRun], right[4096 + 128 * kRun];
  float sums[kThreads / 32][16 * 16];
};

// One slice of an operand on its way, through registers, to shared memory. `Deep` says that the
// operand's rows run along the depth of the product.
template <int Side, bool Deep>
struct Slice {
  static constexpr int kThreads = Scratch<Side>::kThreads, kCount = 4096 / kRun / kThreads;
  static constexpr int kCols = Deep ? Side : Scratch<Side>::kDepth;
  static constexpr int kPitch = kCols + kRun;  // The padding spreads a column over all banks.
  uint4 runs[kCount];

  __device__ void fetch(const Operand& from, int outer, int depth) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int at = (i * kThreads + int(threadIdx.x)) * kRun;
      runs[i] = from.run((Deep ? depth : outer) + at / kCols, (Deep ? outer : depth) + at % kCols);
    }
  }

  __device__ void put(__half* shared) const {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int at = (i * kThreads + int(threadIdx.x)) * kRun;
      *reinterpret_cast<uint4*>(shared + at / kCols * kPitch + at % kCols) = runs[i];
    }
  }

  __device__ static int place(int outer, int depth) {
    return Deep ? depth * kPitch + outer : outer * kPitch + depth;
  }
};

// A tile's corner, and the depths that it sums over. These start at a multiple of 64, and end at
// one or at the operands' edge.
struct Tile {
  int row, col, begin, end;
};

// Calls finish(row, col, sums) for each run of the tile that starts within rows × cols. All threads
// of the block must call this. The next slices load while the last are multiplied.
template <int Side, bool LeftDeep, bool RightDeep, class Finish>
__device__ void multiply(Scratch<Side>& scratch, const Operand& left, const Operand& right,
                         Tile tile, Finish finish) {
  namespace wmma = nvcuda::wmma;
  using LeftOrder = std::conditional_t<LeftDeep, wmma::col_major, wmma::row_major>;
  using RightOrder = std::conditional_t<RightDeep, wmma::row_major, wmma::col_major>;
  constexpr int kDown = Side / 32, kAcross = 2, kDepth = Scratch<Side>::kDepth;
  const int warp = int(threadIdx.x) / 32, lane = int(threadIdx.x) % 32;
  const int top = warp % 2 * (Side / 2), side = warp / 2 * 32;

  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[kDown][kAcross];
#pragma unroll
  for (int i = 0; i < kDown * kAcross; ++i)
    wmma::fill_fragment(sums[i / kAcross][i % kAcross], 0.0f);

  Slice<Side, LeftDeep> a;
  Slice<Side, RightDeep> b;
  a.fetch(left, tile.row, tile.begin);
  b.fetch(right, tile.col, tile.begin);
  for (int depth = tile.begin; depth < tile.end; depth += kDepth) {
    __syncthreads();
    a.put(scratch.left);
    b.put(scratch.right);
    __syncthreads();
    if (depth + kDepth < tile.end) {
      a.fetch(left, tile.row, depth + kDepth);
      b.fetch(right, tile.col, depth + kDepth);
    }
#pragma unroll
    for (int k = 0; k < kDepth; k += 16) {
      wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, RightOrder> columns[kAcross];
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        wmma::load_matrix_sync(columns[j], scratch.right + b.place(side + 16 * j, k), b.kPitch);
      }
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, LeftOrder> rows;
        wmma::load_matrix_sync(rows, scratch.left + a.place(top + 16 * i, k), a.kPitch);
#pragma unroll
        for (int j = 0; j < kAcross; ++j) wmma::mma_sync(sums[i][j], rows, columns[j], sums[i][j]);
      }
    }
  }

  // Which lane holds which sum is not specified, so they pass through shared memory.
  const int rows = LeftDeep ? left.cols : left.rows, cols = RightDeep ? right.cols : right.rows;
#pragma unroll
  for (int i = 0; i < kDown * kAcross; ++i) {
    __syncwarp();
    wmma::store_matrix_sync(scratch.sums[warp], sums[i / kAcross][i % kAcross], 16,
                            wmma::mem_row_major);
    __syncwarp();
    const int row = tile.row + top + i / kAcross * 16 + lane / 2;
    const int col = tile.col + side + i % kAcross * 16 + lane % 2 * kRun;
    if (row < rows && col < cols) finish(row, col, scratch.sums[warp] + lane * kRun);
  }
}

struct Response {
  float value, slope;
};

// The CPU kernels' GELU.
__device__ inline Response gelu(float z) {
  const float u = fminf(fmaxf(z, -2.0f), 2.0f);
  const float gate = 0.5f + u * (0.375f - u * u / 32);
  return {z * gate, gate + u * (0.375f - u * u * (3.0f / 32))};
}

}  // namespace hybridcc::cuda
