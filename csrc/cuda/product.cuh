// One tile of a matrix product on the tensor cores, which every kernel is built on.
#pragma once

#include <cuda_fp16.h>
#include <cuda_pipeline_primitives.h>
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

__device__ inline Run load(const __half* from) {
  const uint4 bits = *reinterpret_cast<const uint4*>(from);
  Run run;
  memcpy(&run, &bits, sizeof run);
  return run;
}

// A row-major matrix, or its rows picks[0], picks[1], …. All beyond its edges is zero.
struct Operand {
  const __half* data;
  int rows, cols;
  const std::int64_t* picks = nullptr;

  // Where a row is in `data`, or −1.
  __device__ int place(int row) const { return row >= rows ? -1 : picks ? int(picks[row]) : row; }
  __device__ const __half* at(std::int64_t place, int col) const {
    return data + place * cols + col;
  }
};

// The shared memory of a block that multiplies. Turing has room for no more stages.
inline constexpr int kStages = 3, kSliceValues = 4096;
union Scratch {
  struct {
    __half left[kSliceValues + 128 * kRun], right[kSliceValues + 128 * kRun];
  } stages[kStages];
  float sums[8][16 * 16];  // For each warp.
};
extern __shared__ __align__(128) unsigned char block_memory[];

// Sends an operand to shared memory, a slice at a time. `Deep` says that its rows run along the
// depth of the product.
template <int Side, bool Deep>
class Slices {
 public:
  static constexpr int kDepth = kSliceValues / Side, kCols = Deep ? Side : kDepth;
  static constexpr int kPitch = kCols + kRun;  // The padding spreads a column over all banks.

  __device__ Slices(const Operand& from, int outer, int depth)
      : from_(from),
        row_((Deep ? depth : outer) + own_row()),
        col_((Deep ? outer : depth) + own_col()) {
    look_up();
  }

  __device__ void send(__half* shared) {
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      __half* to = shared + (own_row() + i * kRowsAtOnce) * kPitch + own_col();
      if (places_[i] >= 0 && col_ < from_.cols) {
        __pipeline_memcpy_async(to, from_.at(places_[i], col_), sizeof(Run));
      } else {
        store(to, Run{});
      }
    }
    (Deep ? row_ : col_) += kDepth;
    if (Deep) look_up();  // Early, so that the next slice need not wait for it.
  }

  __device__ static int place(int outer, int depth) {
    return Deep ? depth * kPitch + outer : outer * kPitch + depth;
  }

 private:
  static constexpr int kCount = kSliceValues / kRun / (2 * Side),
                       kRowsAtOnce = 2 * Side * kRun / kCols;

  __device__ static int own_row() { return int(threadIdx.x) * kRun / kCols; }
  __device__ static int own_col() { return int(threadIdx.x) * kRun % kCols; }

  __device__ void look_up() {
#pragma unroll
    for (int i = 0; i < kCount; ++i) places_[i] = from_.place(row_ + i * kRowsAtOnce);
  }

  const Operand from_;
  int row_, col_, places_[kCount];
};

// A tile's corner, and the depths that it sums over. These start at a multiple of 64, and end at
// one or at the operands' edge.
struct Tile {
  int row, col, begin, end;
};

// Calls finish(row, col, sums) for each run of the tile that starts within rows × cols. The block
// needs a Scratch and 2 · Side threads, which must all call this. Each warp works out Side / 2 × 32
// sums. The next slices load while the last are multiplied.
template <int Side, bool LeftDeep, bool RightDeep, class Finish>
__device__ void multiply(const Operand& left, const Operand& right, Tile tile, Finish finish) {
  Scratch& scratch = *reinterpret_cast<Scratch*>(block_memory);
  namespace wmma = nvcuda::wmma;
  using LeftOrder = std::conditional_t<LeftDeep, wmma::col_major, wmma::row_major>;
  using RightOrder = std::conditional_t<RightDeep, wmma::row_major, wmma::col_major>;
  constexpr int kDown = Side / 32, kAcross = 2, kDepth = kSliceValues / Side;
  const int warp = int(threadIdx.x) / 32, lane = int(threadIdx.x) % 32;
  const int top = warp % 2 * (Side / 2), side = warp / 2 * 32;

  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[kDown][kAcross];
#pragma unroll
  for (int i = 0; i < kDown * kAcross; ++i)
    wmma::fill_fragment(sums[i / kAcross][i % kAcross], 0.0f);

  Slices<Side, LeftDeep> a(left, tile.row, tile.begin);
  Slices<Side, RightDeep> b(right, tile.col, tile.begin);
  const int slices = (tile.end - tile.begin + kDepth - 1) / kDepth;
  const auto send = [&](int slice) {
    auto& stage = scratch.stages[slice % kStages];
    if (slice < slices) a.send(stage.left), b.send(stage.right);
    __pipeline_commit();
  };
  __syncthreads();  // An earlier product may still be reading its sums.
#pragma unroll
  for (int slice = 0; slice < kStages - 1; ++slice) send(slice);
  for (int slice = 0; slice < slices; ++slice) {
    __pipeline_wait_prior(kStages - 2);
    __syncthreads();
    send(slice + kStages - 1);
    const auto& stage = scratch.stages[slice % kStages];
#pragma unroll
    for (int k = 0; k < kDepth; k += 16) {
      wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, RightOrder> columns[kAcross];
#pragma unroll
      for (int j = 0; j < kAcross; ++j) {
        wmma::load_matrix_sync(columns[j], stage.right + b.place(side + 16 * j, k), b.kPitch);
      }
#pragma unroll
      for (int i = 0; i < kDown; ++i) {
        wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, LeftOrder> rows;
        wmma::load_matrix_sync(rows, stage.left + a.place(top + 16 * i, k), a.kPitch);
#pragma unroll
        for (int j = 0; j < kAcross; ++j) wmma::mma_sync(sums[i][j], rows, columns[j], sums[i][j]);
      }
    }
  }

  // Which lane holds which sum is not specified, so they pass through shared memory.
  const int rows = LeftDeep ? left.cols : left.rows, cols = RightDeep ? right.cols : right.rows;
  __syncthreads();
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
