#include "cuda/gpu.hpp"

#include "cuda/step.cuh"
#include "cuda/table.cuh"

namespace hybridcc::cuda {
namespace {

constexpr int kStepsAGraph = 16, kGraphsAPoll = 8, kMostParts = 16;

// A matrix of weights under training.
class Trained {
 public:
  Trained(const Stream& stream, View<const float> start, int parts,
          std::span<const simd::Step> steps, int bias_row)
      : size_(start.rows * start.cols),
        values_(stream, elements(start)),
        rest_(stream, (2 + parts) * size_),
        rounded_(stream, size_),
        arrivals_(stream, ceil_div(start.rows, 64) * ceil_div(start.cols, 64)),
        steps_(stream, steps),
        weights_{int(start.rows),     int(start.cols), values_.get(),           rest_.get(),
                 rest_.get() + size_, rounded_.get(),  rest_.get() + 2 * size_, arrivals_.get(),
                 steps_.get(),        bias_row} {
    stream.launch(narrow, blocks_for(size_), kPlainThreads, values_.get(), start.rows, start.cols,
                  rounded_.get(), start.cols, 0);
  }

  const Weights& weights() const { return weights_; }
  void read(const Stream& stream, View<float> to) const { values_.read(stream, elements(to)); }

 private:
  Index size_;
  Buffer<float> values_, rest_;
  Buffer<__half> rounded_;
  Buffer<unsigned> arrivals_;
  Buffer<simd::Step> steps_;
  Weights weights_;
};

// Returns the number of steps that it took.
template <int Side>
Index run(const Stream& stream, const Context& context, Round round, int parts) {
  const Buffer<int> first_step(stream, 1);
  round.first_step = first_step.get();
  const dim3 tiles(blocks_for(round.batch, Side), blocks_for(round.units.cols, Side));
  const dim3 gradients(round.units.tiles<Side>() + round.output.tiles<Side>(), parts);
  const Graph graph(stream, [&] {
    for (int place = 0; place < kStepsAGraph; ++place) {
      stream.launch<sizeof(Scratch)>(activate_units<Side>, tiles, 2 * Side, round, place);
      stream.launch<sizeof(Scratch)>(find_errors, blocks_for(round.batch, 64), 128, round, place);
      stream.launch<sizeof(Scratch)>(find_deltas<Side>, tiles, 2 * Side, round, place);
      stream.launch<sizeof(Scratch)>(update_weights<Side>, gradients, 2 * Side, round, place);
    }
    stream.launch(advance, 1, 1, first_step.get(), kStepsAGraph);
  });
  Index done = 0;
  do {
    for (int i = 0; i < kGraphsAPoll && done < round.steps; ++i, done += kStepsAGraph)
      graph.replay();
    stream.finish();
  } while (done < round.steps && !(context.should_stop && context.should_stop()));
  return std::min<Index>(done, round.steps);
}

}  // namespace

std::vector<Gpu> gpus() {
  int driver = 0, count = 0;
  check(cudaDriverGetVersion(&driver), "looking for a driver");
  const cudaError_t code = driver ? cudaGetDeviceCount(&count) : cudaErrorNoDevice;
  if (code == cudaErrorNoDevice) return static_cast<void>(cudaGetLastError()), std::vector<Gpu>{};
  check(code, "starting CUDA " + std::to_string(CUDART_VERSION / 1000) + " on a driver for CUDA " +
                  std::to_string(driver / 1000));
  std::vector<Gpu> found;
  for (int index = 0; index < count; ++index) {
    cudaDeviceProp gpu;
    check(cudaGetDeviceProperties(&gpu, index), "looking at a GPU");
    std::string uuid;
    for (const unsigned char byte : gpu.uuid.bytes) uuid += std::to_string(byte) + '.';
    found.push_back({index, gpu.name, uuid, gpu.multiProcessorCount, gpu.totalGlobalMem});
  }
  return found;
}

struct Store::State {
  State(const Context& context, const Gpu& chosen, View<const float> inputs, const nn::Goal& goal,
        Index count)
      : gpu(chosen),
        stream(gpu.index),
        table(stream, context, inputs),
        outputs(count),
        classes(!goal.labels.empty()),
        labels(stream, goal.labels),
        targets(stream, elements(goal.values)),
        frozen(stream, inputs.rows * outputs) {}

  Gpu gpu;
  Stream stream;
  Table table;
  Index outputs;
  bool classes;
  Buffer<std::int32_t> labels;
  Buffer<float> targets, frozen;
};

Store::Store(const Context& context, const Gpu& gpu, View<const float> inputs, const nn::Goal& goal,
             Index outputs) {
  require(inputs.cols > 0 && outputs > 0, "there must be inputs and outputs");
  goal.check(inputs.rows, outputs);
  state_ = std::make_unique<State>(context, gpu, inputs, goal, outputs);
}

Store::~Store() = default;

void Store::install(std::span<const Layer> layers) {
  State& s = *state_;
  require(!layers.empty() && layers.back().weights.cols == s.outputs, "the outputs do not fit");
  s.stream.select();
  for (const Layer& layer : layers.first(layers.size() - 1))
    s.table = s.table.extended(s.stream, layer);
  s.table.evaluate(s.stream, layers.back(), s.frozen);
}

void Store::forward(std::span<const Layer> layers, nn::RowNumbers rows, View<float> out) const {
  const State& s = *state_;
  require(!layers.empty() && out.rows == std::ssize(rows) && out.cols == layers.back().weights.cols,
          "the output has the wrong shape");
  s.stream.select();
  Table some = s.table.pick(s.stream, rows);
  for (const Layer& layer : layers.first(layers.size() - 1)) some = some.extended(s.stream, layer);
  const Buffer<float> values(s.stream, out.rows * out.cols);
  some.evaluate(s.stream, layers.back(), values);
  values.read(s.stream, elements(out));
}

Index Store::train_block(const Context& context, View<const std::int64_t> batches, float smoothing,
                         simd::Loss loss, const nn::BlockSettings& settings, const nn::Block& block,
                         int side) const {
  const auto& [gpu, stream, table, outputs, classes, labels, targets, frozen] = *state_;
  const Index units = block.units.cols, batch = batches.cols, steps = batches.rows;
  require(units > 0 && block.units.rows == std::ssize(table.places()) &&
              block.output.rows == units && block.output.cols == outputs && block.bias.rows == 1 &&
              block.bias.cols == outputs,
          "the block does not fit the features or the outputs");
  require(batch > 0 && batch < 1 << 24 && steps < 1 << 30 && settings.descent.adam &&
              (side == 0 || side == 64 || side == 128),
          "the batches, the solver or the tiles do not suit a GPU");
  table.check_rows(elements(batches));
  stream.select();

  // On the GPU, the bias is the row of the output weights that reads a constant after the units.
  const Index wide = round_up(units, kRun);
  const Matrix<float> incoming(table.pitch(), wide), outgoing(wide + kRun, round_up(outputs, kRun));
  const auto each_row = [&, &places = table.places()](auto visit) {
    for (Index i = 0; i < block.units.rows; ++i) visit(block.units[i], incoming[places[i]], units);
    for (Index i = 0; i < units; ++i) visit(block.output[i], outgoing[i], block.bias.cols);
    visit(block.bias[0], outgoing[wide], block.bias.cols);
  };
  each_row(
      [](const float* given, float* padded, Index count) { std::copy_n(given, count, padded); });

  // Large tiles load less for each product, but only a large batch has enough of them for a GPU.
  if (side == 0) side = batch * wide >= gpu.multiprocessors * 128 * 64 ? 128 : 64;
  const Index tiles = ceil_div(incoming.rows, side) * ceil_div(wide, side) +
                      ceil_div(outgoing.rows, side) * ceil_div(outgoing.cols, side);
  const int parts =
      int(std::clamp<Index>(std::min(2 * gpu.multiprocessors / tiles, batch / 128), 1, kMostParts));
  const auto schedule = [&](float rate) {
    std::vector<simd::Step> all;
    for (Index step = 0; step < steps; ++step)
      all.push_back(settings.descent.at(step, steps, batch, rate));
    return all;
  };
  const Trained inner(stream, incoming, parts, schedule(settings.unit_rate), -1);
  const Trained outer(stream, outgoing, parts, schedule(settings.output_rate), int(wide));
  const Buffer<std::int64_t> rows(stream, elements(batches));
  const Buffer<__half> hidden(stream, batch * outgoing.rows), deltas(stream, batch * wide),
      errors(stream, batch * outgoing.cols);
  const Buffer<float> logits(stream, batch * outgoing.cols);
  stream.launch(narrow, blocks_for(batch), kPlainThreads, logits.get(), batch, 0,
                hidden.get() + wide, outgoing.rows, 1);

  const Round round{table.operand(), rows.get(),
                    int(batch),      int(steps),
                    int(outputs),    nullptr,
                    inner.weights(), outer.weights(),
                    hidden.get(),    deltas.get(),
                    errors.get(),    logits.get(),
                    frozen.get(),    classes ? labels.get() : nullptr,
                    targets.get(),   block.shrinkage,
                    smoothing,       loss};
  const Index done = (side == 64 ? run<64> : run<128>)(stream, context, round, parts);
  inner.read(stream, incoming);
  outer.read(stream, outgoing);
  each_row(
      [](float* given, const float* padded, Index count) { std::copy_n(padded, count, given); });
  return done;
}

}  // namespace hybridcc::cuda
