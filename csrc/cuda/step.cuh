// One step of block training, as four kernels. No sum depends on the order in which blocks run.
#pragma once

#include "cuda/product.cuh"
#include "nn/goal.hpp"

namespace hybridcc::cuda {

// Errors are multiplied by this, which keeps small deltas within the range of a half.
inline constexpr float kErrorScale = 64;

struct Weights {
  int rows, cols;
  float *values, *mean, *square;
  __half* rounded;
  float* partial_gradients;  // A matrix for each part of the batch.
  unsigned* arrivals;        // For each tile, the parts that are done.
  const simd::Step* steps;
  int bias_row;  // Which has no penalty.

  __device__ Operand operand() const { return {rounded, rows, cols}; }
  template <int Side>
  __host__ __device__ int tiles() const {
    return (rows + Side - 1) / Side * ((cols + Side - 1) / Side);
  }
};

// All that stays the same for a round. A graph's kernels add their place in it to *first_step.
struct Round {
  Operand table;
  const std::int64_t* batches;
  int batch, steps, outputs;
  const int* first_step;
  Weights units, output;
  __half *hidden, *deltas, *errors;  // The hidden values end in a run that starts with a 1.
  float* logits;
  const float* frozen;
  const std::int32_t* labels;  // Or null, and then `targets` are numbers.
  const float* targets;
  float shrinkage, smoothing;
  simd::Loss loss;

  __device__ const std::int64_t* rows(int step) const {
    return batches + std::int64_t(step) * batch;
  }
  __device__ Operand inputs(int step) const { return {table.data, batch, table.cols, rows(step)}; }
  __device__ Operand of_batch(const __half* data, int cols) const { return {data, batch, cols}; }
};

// The units' values, and their slopes, which wait where the deltas will be.
template <int Side>
__global__ void __launch_bounds__(2 * Side, 2) activate_units(Round r, int place) {
  const int step = *r.first_step + place;
  if (step >= r.steps) return;
  const Tile tile{int(blockIdx.x) * Side, int(blockIdx.y) * Side, 0, r.table.cols};
  multiply<Side, false, true>(
      r.inputs(step), r.units.operand(), tile, [&](std::int64_t row, int col, const float* sums) {
        Run values, slopes;
#pragma unroll
        for (int i = 0; i < kRun; ++i) {
          const Response unit = gelu(sums[i]);
          values.values[i] = to_half(unit.value), slopes.values[i] = to_half(unit.slope);
        }
        store(r.hidden + row * r.output.rows + col, values);
        store(r.deltas + row * r.units.cols + col, slopes);
      });
}

struct Floats {
  float at[kRun];
};

// Other multiprocessors may have written these, so this one's own cache is passed by.
__device__ inline Floats load(const float* from) {
  const float4 a = __ldcg(reinterpret_cast<const float4*>(from)),
               b = __ldcg(reinterpret_cast<const float4*>(from) + 1);
  return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

__device__ inline void store(float* to, const float* run) {
  reinterpret_cast<float4*>(to)[0] = make_float4(run[0], run[1], run[2], run[3]);
  reinterpret_cast<float4*>(to)[1] = make_float4(run[4], run[5], run[6], run[7]);
}

// One row's errors, from its logits.
__device__ inline void differentiate_loss(const Round& r, std::int64_t row, std::int64_t number) {
  const float* logits = r.logits + row * r.output.cols;
  const int label = r.labels ? r.labels[number] : 0;
  float top = -3e38f, total = 0;
  for (int first = 0; r.labels && first < r.outputs; first += kRun) {
    const Floats some = load(logits + first);
    const float before = top;
#pragma unroll
    for (int i = 0; i < kRun; ++i) top = first + i < r.outputs ? fmaxf(top, some.at[i]) : top;
    total *= expf(before - top);
#pragma unroll
    for (int i = 0; i < kRun; ++i) total += first + i < r.outputs ? expf(some.at[i] - top) : 0;
  }
  const float floor = r.smoothing / float(r.outputs), scale = 1 / total;
  for (int first = 0; first < r.outputs; first += kRun) {
    const Floats some = load(logits + first);
    Run errors;
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const int j = first + i;
      const float error =
          j >= r.outputs ? 0
          : r.labels ? expf(some.at[i] - top) * scale - floor - (j == label ? 1 - r.smoothing : 0)
                     : nn::derivative(r.loss, some.at[i], r.targets[number * r.outputs + j]);
      errors.values[i] = to_half(kErrorScale * error);
    }
    store(r.errors + row * r.output.cols + first, errors);
  }
}

// A block takes 64 rows to the outputs, and through the loss.
static __global__ void __launch_bounds__(128) find_errors(Round r, int place) {
  const int step = *r.first_step + place, top = int(blockIdx.x) * 64;
  if (step >= r.steps) return;
  const auto add_frozen = [&](std::int64_t row, int col, const float* sums) {
    const float* frozen = r.frozen + r.rows(step)[row] * r.outputs + col;
    Floats logits;
#pragma unroll
    for (int i = 0; i < kRun; ++i)
      logits.at[i] = sums[i] + (col + i < r.outputs ? r.shrinkage * frozen[i] : 0);
    store(r.logits + row * r.output.cols + col, logits.at);
  };
  for (int first = 0; first < r.output.cols; first += 64) {
    multiply<64, false, true>(r.of_batch(r.hidden, r.output.rows), r.output.operand(),
                              {top, first, 0, r.output.rows}, add_frozen);
  }
  __syncthreads();
  const int mine = top + int(threadIdx.x);
  if (threadIdx.x < 64 && mine < r.batch) differentiate_loss(r, mine, r.rows(step)[mine]);
}

// Takes the errors back to the units.
template <int Side>
__global__ void __launch_bounds__(2 * Side, 2) find_deltas(Round r, int place) {
  if (*r.first_step + place >= r.steps) return;
  const Operand outgoing{r.output.rounded, r.units.cols, r.output.cols};
  const Tile tile{int(blockIdx.x) * Side, int(blockIdx.y) * Side, 0, r.output.cols};
  multiply<Side, false, false>(r.of_batch(r.errors, r.output.cols), outgoing, tile,
                               [&](std::int64_t row, int col, const float* sums) {
                                 __half* deltas = r.deltas + row * r.units.cols + col;
                                 Run run = load(deltas);
#pragma unroll
                                 for (int i = 0; i < kRun; ++i)
                                   run.values[i] = to_half(sums[i] * __half2float(run.values[i]));
                                 store(deltas, run);
                               });
}

// One run of weights. All loads come before any store, so that they are in flight together.
__device__ inline void adam(const Weights& w, const simd::Step& s, std::int64_t at, bool penalised,
                            int parts) {
  Floats values = load(w.values + at), mean = load(w.mean + at), square = load(w.square + at),
         sum{};
#pragma unroll 4
  for (int part = 0; part < parts; ++part) {
    const Floats some = load(w.partial_gradients + std::int64_t(part) * w.rows * w.cols + at);
    for (int i = 0; i < kRun; ++i) sum.at[i] += some.at[i];
  }
  Run rounded;
#pragma unroll
  for (int i = 0; i < kRun; ++i) {
    const float g =
        sum.at[i] * (s.gradient_scale / kErrorScale) + (penalised ? s.ridge * values.at[i] : 0);
    mean.at[i] = g + s.beta1 * (mean.at[i] - g);
    square.at[i] = g * g + s.beta2 * (square.at[i] - g * g);
    values.at[i] = values.at[i] * (penalised ? s.keep : 1) -
                   s.rate * mean.at[i] / (sqrtf(square.at[i]) + s.epsilon);
    rounded.values[i] = to_half(values.at[i]);
  }
  store(w.values + at, values.at), store(w.mean + at, mean.at), store(w.square + at, square.at);
  store(w.rounded + at, rounded);
}

// Block (x, y) finds tile x of the gradients on part y of the batch. The last one of a tile to
// finish adds all parts, in order, and updates the weights.
template <int Side>
__global__ void __launch_bounds__(2 * Side, 2) update_weights(Round r, int place) {
  __shared__ bool last;
  const int step = *r.first_step + place, parts = int(gridDim.y), part = int(blockIdx.y);
  if (step >= r.steps) return;
  const bool inner = int(blockIdx.x) < r.units.tiles<Side>();
  const Weights w = inner ? r.units : r.output;
  const int number = int(blockIdx.x) - (inner ? 0 : r.units.tiles<Side>());
  const int across = (w.cols + Side - 1) / Side, slices = (r.batch + 63) / 64;
  const Tile tile{number / across * Side, number % across * Side, slices * part / parts * 64,
                  slices * (part + 1) / parts * 64};
  const std::int64_t size = std::int64_t(w.rows) * w.cols;
  multiply<Side, true, true>(inner ? r.inputs(step) : r.of_batch(r.hidden, w.rows),
                             r.of_batch(inner ? r.deltas : r.errors, w.cols), tile,
                             [&](std::int64_t row, int col, const float* sums) {
                               store(w.partial_gradients + part * size + row * w.cols + col, sums);
                             });

  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0)
    last = int(atomicInc(w.arrivals + number, unsigned(parts - 1))) == parts - 1;
  __syncthreads();
  if (!last) return;
  __threadfence();
  const simd::Step settings = w.steps[step];
  for (int i = int(threadIdx.x) * kRun; i < Side * Side; i += 2 * Side * kRun) {
    const int row = tile.row + i / Side, col = tile.col + i % Side;
    if (row < w.rows && col < w.cols)
      adam(w, settings, std::int64_t(row) * w.cols + col, row != w.bias_row, parts);
  }
}

static __global__ void advance(int* first_step, int steps) { *first_step += steps; }

}  // namespace hybridcc::cuda
