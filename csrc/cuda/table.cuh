// The features of some rows on a GPU, and frozen layers run over them.
#pragma once

#include "cuda/product.cuh"
#include "cuda/runtime.cuh"

namespace hybridcc::cuda {

inline constexpr unsigned kPlainThreads = 256;

inline unsigned blocks_for(Index count, Index each = kPlainThreads) {
  return unsigned(std::max<Index>(1, ceil_div(count, each)));
}

__device__ inline Index plain_index() { return Index(blockIdx.x) * kPlainThreads + threadIdx.x; }

// Writes floats as halves into rows of `pitch`, after a constant 1 if `first` is 1.
static __global__ void narrow(const float* from, Index rows, Index cols, __half* to, Index pitch,
                              int first) {
  const Index i = plain_index(), row = i / (first + cols), col = i % (first + cols);
  if (row < rows) to[row * pitch + col] = to_half(col < first ? 1 : from[row * cols + col - first]);
}

static __global__ void gather(Operand from, __half* to, Index pitch) {
  const Index i = plain_index() * kRun, row = i / from.cols, col = i % from.cols;
  if (row < from.rows) store(to + row * pitch + col, load(from.at(from.place(int(row)), int(col))));
}

// Values go to `halves` or to `floats`, whichever is not null, in rows that are `pitch` apart.
struct Application {
  Operand features, weights;
  simd::Activation activation;
  const float *gain, *offset;
  __half* halves;
  float* floats;
  int pitch, units;
};

__device__ inline float activate(simd::Activation kind, float z) {
  if (kind == simd::Activation::gelu) return gelu(z).value;
  if (kind == simd::Activation::sigmoid) return tanhf(z / 2) / 2;
  if (kind == simd::Activation::gaussian) return expf(-z * z / 2);
  return kind == simd::Activation::relu ? fmaxf(z, 0) : z;
}

static __global__ void __launch_bounds__(256) apply(Application job) {
  const Tile tile{int(blockIdx.x) * 128, int(blockIdx.y) * 128, 0, job.features.cols};
  multiply<128, false, true>(
      job.features, job.weights, tile, [&](int row, int col, const float* sums) {
        const Index first = Index(row) * job.pitch + col;
        for (int i = 0; i < kRun && col + i < job.units; ++i) {
          const float value =
              activate(job.activation, sums[i]) * job.gain[col + i] + job.offset[col + i];
          if (job.halves) {
            job.halves[first + i] = to_half(value);
          } else {
            job.floats[first + i] = value;
          }
        }
      });
}

// Each row has a constant 1 and the inputs, and then each frozen layer, all padded to whole runs.
class Table {
 public:
  Table(const Stream& stream, const Context& context, View<const float> inputs)
      : Table(stream, inputs.rows, round_up(1 + inputs.cols, kRun), {}) {
    for (Index col = 0; col <= inputs.cols; ++col) places_.push_back(col);
    const Index cols = inputs.cols, most = std::min(rows_, Dock::kValues / cols);
    const Buffer<float> staged(stream, most * cols);
    const Dock dock;
    Team team(context, kFlopsAValue * most * cols);
    team.lead([&] {  // The threads fill one bay while the GPU empties the other.
      for (Index row = 0; row < rows_; row += most) {
        const Index count = std::min(most, rows_ - row);
        float* const bay = dock.bay(row / most);
        team.each([&](int thread) {
          const Range mine = split(count * cols, thread, team.size());
          std::copy_n(inputs[row] + mine.begin, mine.size(), bay + mine.begin);
        });
        stream.finish();
        check(cudaMemcpyAsync(staged.get(), bay, count * cols * sizeof(float),
                              cudaMemcpyHostToDevice, stream.get()),
              "uploading");
        stream.launch(narrow, blocks_for(count * (1 + cols)), kPlainThreads, staged.get(), count,
                      cols, values_.get() + row * pitch_, pitch_, 1);
      }
    });
    stream.finish();
  }

  Index rows() const { return rows_; }
  Index pitch() const { return pitch_; }
  Operand operand() const { return {values_.get(), int(rows_), int(pitch_)}; }

  // For each row of a layer's weights, the column that it reads.
  const std::vector<Index>& places() const { return places_; }

  void check_rows(nn::RowNumbers numbers) const {
    for (const auto row : numbers) require(0 <= row && row < rows_, "row number out of range");
  }

  Table pick(const Stream& stream, nn::RowNumbers numbers) const {
    check_rows(numbers);
    const Buffer<std::int64_t> picks(stream, numbers);
    return copy(stream, {values_.get(), int(numbers.size()), int(pitch_), picks.get()}, pitch_);
  }

  // This table and the layer's values.
  Table extended(const Stream& stream, const Layer& layer) const {
    Table wider = copy(stream, operand(), pitch_ + round_up(layer.weights.cols, kRun));
    run(stream, layer, wider.values_.get() + pitch_, nullptr, wider.pitch_);
    for (Index unit = 0; unit < layer.weights.cols; ++unit) wider.places_.push_back(pitch_ + unit);
    return wider;
  }

  void evaluate(const Stream& stream, const Layer& layer, const Buffer<float>& out) const {
    run(stream, layer, nullptr, out.get(), layer.weights.cols);
  }

 private:
  static constexpr double kFlopsAValue = 10;  // What a product does while a value is copied.

  Table(const Stream& stream, Index rows, Index pitch, std::vector<Index> places)
      : rows_(rows), pitch_(pitch), places_(std::move(places)), values_(stream, rows * pitch) {
    require(rows < Index{1} << 30 && pitch < Index{1} << 22, "the table is too large for a GPU");
  }

  Table copy(const Stream& stream, Operand from, Index pitch) const {
    Table made(stream, from.rows, pitch, places_);
    stream.launch(gather, blocks_for(from.rows * pitch_ / kRun), kPlainThreads, from,
                  made.values_.get(), pitch);
    stream.finish();
    return made;
  }

  void run(const Stream& stream, const Layer& layer, __half* halves, float* floats,
           Index pitch) const {
    const Index units = layer.weights.cols, cols = round_up(units, kRun);
    require(layer.weights.rows == std::ssize(places_) && std::ssize(layer.gain) == units &&
                std::ssize(layer.offset) == units,
            "a layer does not fit what precedes it");
    const Matrix<float> spread(pitch_, cols);
    for (Index i = 0; i < layer.weights.rows; ++i)
      std::copy_n(layer.weights[i], units, spread[places_[i]]);
    const Buffer<float> exact(stream, elements<const float>(spread)), gain(stream, layer.gain),
        offset(stream, layer.offset);
    const Buffer<__half> weights(stream, pitch_ * cols);
    stream.launch(narrow, blocks_for(pitch_ * cols), kPlainThreads, exact.get(), pitch_, cols,
                  weights.get(), cols, 0);
    stream.launch<sizeof(Scratch)>(apply, dim3(blocks_for(rows_, 128), blocks_for(cols, 128)), 256,
                                   Application{operand(),
                                               {weights.get(), int(pitch_), int(cols)},
                                               layer.activation,
                                               gain.get(),
                                               offset.get(),
                                               halves,
                                               floats,
                                               int(pitch),
                                               int(units)});
    stream.finish();
  }

  Index rows_, pitch_;
  std::vector<Index> places_;
  Buffer<__half> values_;
};

}  // namespace hybridcc::cuda
