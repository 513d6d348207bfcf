// The CUDA back end's interface, free of CUDA's own types.
#pragma once

#include <memory>
#include <string>

#include "nn/block.hpp"

namespace hybridcc::cuda {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};

struct Gpu {
  int index;
  std::string name, uuid;
  int multiprocessors;
  std::size_t bytes;
};

// Empty if there is no driver or no GPU.
std::vector<Gpu> gpus();

// values = f(features · weights) · gain + offset
struct Layer {
  View<const float> weights;
  simd::Activation activation;
  std::span<const float> gain, offset;
};

// A cascade's inputs, frozen units, outputs and targets on one GPU. Products are of half-precision
// numbers, summed in float; weights and their moments are floats.
class Store {
 public:
  Store(const Context&, const Gpu&, View<const float> inputs, const nn::Goal&, Index outputs);
  ~Store();

  // Freezes all but the last layer, which gives the outputs.
  void install(std::span<const Layer>);

  // The last layer's values on some rows. Each layer reads the features and the layers before it.
  void forward(std::span<const Layer>, nn::RowNumbers, View<float> out) const;

  // Like nn::train_block, with the installed outputs as the frozen ones. Tiles have a `side` of 64
  // or 128; 0 chooses.
  Index train_block(const Context&, View<const std::int64_t> batches, float smoothing, simd::Loss,
                    const nn::BlockSettings&, const nn::Block&, int side = 0) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hybridcc::cuda
