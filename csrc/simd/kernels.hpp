// The kernels' interface. Plain data only: inline code here would be compiled once for each
// instruction set, and the linker could keep a copy that this processor cannot run.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hybridcc::simd {

using Index = std::ptrdiff_t;

inline constexpr Index kPanel = 16;  // Columns come in whole panels of this many.
inline constexpr Index kStrip = 6;   // Rows are fastest in multiples of this many.

// Partial outputs are added as integers in units of 1/kFixedScale, so their order does not matter.
inline constexpr float kFixedScale = 65536.0f;

enum class Activation { identity, gelu, sigmoid, gaussian, relu, exponential };

// Element (i, k) is data[i * row_step + k * depth_step], so a transpose costs nothing.
struct Left {
  const float* data;
  Index row_step, depth_step;
};

// Element (i, j) is data[i * row_step + j / kPanel * panel_step + j % kPanel].
struct Grid {
  float* data;
  Index row_step, panel_step;
};

// Cache lines that the caller needs next. A product fetches some and advances `next`.
struct Lookahead {
  const float* const* next;
  const float* const* end;
};

// A (rows × depth) times B (depth × panels·kPanel). Every element is summed in order of depth,
// so it has the same bits however a larger product is cut up.
struct Product {
  Left a;
  Grid b;
  Index rows, depth, panels;
  Lookahead* lookahead = nullptr;
};

// One step down gradient = product · gradient_scale + ridge · weight, by AdamW or with momentum.
struct Step {
  float gradient_scale, ridge;
  float beta1, beta2;
  float rate, epsilon;  // Both already corrected for the moments' bias.
  float keep;           // 1 − decoupled weight decay.
  bool adam = true;     // Otherwise beta1 is the momentum, and the squares are not used.
};

// Rows of outputs = carry · values + bias + sums / kFixedScale, all padded to whole panels.
struct Outputs {
  float* values;
  const std::int32_t* sums;
  const float* bias;
  float carry;
  Index rows, cols, stride;
};

// Four rows of `sums` for each window, and one of `values` and `winners`; all `cols` apart, which
// is whole panels.
struct Windows {
  float *sums, *values;
  std::uint8_t* winners;
  Index count, cols;
};

// Patch i is `side` runs of `run` values that start `pitch` apart, from map + corners[i]. It is
// laid end to end in row i of `rows`. Both the map and the rows need a panel of slack.
struct Patches {
  float* map;
  const Index* corners;
  Index count, side, run, pitch;
  float* rows;
  Index stride;
};

struct Kernels {
  const char* name;
  // out = AB
  void (*assign)(const Product&, Grid out);
  // out += AB
  void (*add)(const Product&, Grid out);
  // sums += AB in fixed point, wrapping on overflow
  void (*add_fixed)(const Product&, std::int32_t* sums, Index stride);
  // values = f(AB), slopes = f′(AB)
  void (*activate)(const Product&, Activation, Grid values, Grid slopes);
  // out = f(AB) · gain + offset, with one gain and offset a column
  void (*apply)(const Product&, Activation, const float* gain, const float* offset, Grid out);
  // slopes *= AB
  void (*backpropagate)(const Product&, Grid slopes);
  // The moments are laid out like the weights.
  void (*descend)(const Product&, const Step&, Grid weights, float* mean, float* square);
  // values = outputs; zero in the padding
  void (*finish)(const Outputs&);
  // Each row becomes its softmax, with zero in the padding.
  void (*softmax)(float* values, Index rows, Index cols, Index stride);
  // rows = the map's patches
  void (*cut_patches)(const Patches&);
  // the map's patches += rows
  void (*add_patches)(const Patches&);
  // values = max(0, a window's sums), and winners = which of them that was
  void (*pool)(const Windows&);
  // sums = values at the winners, and 0 elsewhere
  void (*unpool)(const Windows&);
  // The number of bits that differ.
  Index (*hamming)(const std::uint64_t* a, const std::uint64_t* b, Index words);
};

}  // namespace hybridcc::simd
