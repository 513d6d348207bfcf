// A layer that multiplies in int8. Its true weights are floats, which each step rounds anew.
#pragma once

#include "base/team.hpp"
#include "nn/descent.hpp"
#include "nn/features.hpp"

namespace hybridcc::nn {

// Threads may share a forward pass by rows, cut at multiples of this, and an update by inputs.
inline constexpr Index kInt8Rows = 12;

class Int8Layer {
 public:
  // The first row of `weights` is the bias. A layer with a batch of 0 is never updated.
  Int8Layer(const simd::Kernels&, View<const float> weights, Index batch, int threads);

  // Fills rows `first` on of a batch. The grids begin at that row.
  void forward(int thread, const Features&, RowNumbers, Index first, simd::Activation,
               simd::Grid values, simd::Grid slopes, simd::Lookahead*);

  // All threads must have gone forward before this, and must finish it before they do so again.
  void update(int thread, Index batch, simd::Grid deltas, const simd::Step&, simd::Lookahead*);

  // `update` in two halves, with integer `sums` between them. Their first row is for the bias.
  void add_gradient(int thread, Index batch, simd::Grid deltas, float scale, simd::Grid sums,
                    simd::Lookahead*);
  void update_from(int thread, simd::Grid sums, const simd::Step&);

  // The bias and the other weights, a panel at a time. After changing them, call `round`.
  std::vector<std::span<float>> runs() const;
  void round();
  void copy_to(View<float> weights) const;

 private:
  static constexpr Index kGathered = 2 * kInt8Rows;

  struct Own {
    Own(Index chunks, Index quads, Index units);
    Matrix<std::uint8_t> rows;
    Panels deltas;
    // Rows for the weights and the deltas, and then the top and the sum of this thread's weights.
    Matrix<float> scales;
    Matrix<std::int32_t> sums;
    bool stale = false;  // Whether an update has come since the threads' shares were added.
  };
  enum { kWeights, kDeltas, kShare, kTop };

  simd::Int8Gradient gradient(int thread, Index batch, simd::Lookahead*) const;
  simd::Int8Gradient rounded_gradient(int thread, Index batch, simd::Grid deltas,
                                      simd::Lookahead*) const;
  void descend(int thread, const simd::Int8Gradient&, simd::Grid sums, const simd::Step&);

  const simd::Kernels& kernels_;
  Index inputs_, words_, chunks_, quads_;
  Parameters bias_, weights_;
  Panels rounded_;
  Matrix<float> planes_, row_scales_;
  std::vector<Own> threads_;
};

}  // namespace hybridcc::nn
