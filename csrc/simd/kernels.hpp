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
// Gradients are added likewise, and are smaller.
inline constexpr float kGradientScale = 1 << 26;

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
  const void* const* next;
  const void* const* end;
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

// Row i of `values` = shrinkage · row rows[i] of `frozen` + bias + Σ sums / kFixedScale. All but
// `frozen` are `stride` apart, which is whole panels. Without `rows`, row i of `frozen` is
// used, and those are `stride` apart too.
struct Outputs {
  float* values;
  const std::int32_t* const* sums;
  Index parts;
  const float *bias, *frozen;
  const std::int64_t* rows;
  float shrinkage;
  Index count, cols, stride;
};

// A quantised row has a byte for each value, and then an exponent e. Byte b stands for
// (b − kInt8Zero) · kInt8Step · 2^e.
inline constexpr int kInt8Zero = 128;
inline constexpr float kInt8Step = 1.0f / 16;

// A matrix of whole numbers within ±63, times a scale for each column. A word holds one column of
// four rows, so a product with quantised values does four times the work of one of floats. The
// limit keeps AVX2's sums of pairs within 16 bits.
struct Quads {
  Grid words;
  float* scale;
  std::int32_t* sum;  // Of each column's numbers.
};
inline constexpr float kLargestQuad = 63;

// Quantised rows for the transposed product. Each kPanel words of a row form a chunk, in which word
// (q, k, j) holds value 4j + k of rows 4q to 4q + 3.
struct Planes {
  float* words;
  Index chunk_step;
};

// The product of the planes' transpose and the deltas, for words `begin` to `end` of a row.
struct Int8Gradient {
  Planes inputs;
  Quads deltas;
  Index begin, end, quads, panels;
  Lookahead* lookahead;
};

// One step on weights, down `gradient` or, if there are any, the fixed-point `sums`. `rounded` gets
// the new weights at its own scale, and their sums; `top` is raised to each column's largest.
struct Int8Update {
  Int8Gradient gradient;
  Grid sums;
  Quads rounded;
  Grid weights;
  float *mean, *square, *top;
};

// z = (value − centre) · gain, or `gap` if that is NaN, kept between low and high.
struct Columns {
  const double *centre, *gain;
  const float *low, *high, *gap;
  Index count;
};

// With d = value − origin: Σ weight · d, Σ weight · d², the least d and the greatest.
struct Moments {
  const double* origin;
  double *sum, *square, *low, *high;
  Index count;
};

// Kernels on one row of the caller's table.
template <class T>
struct RowKernels {
  void (*scale)(const T* row, const Columns&, float* out);
  void (*add_moments)(const T* row, double weight, const Moments&);
  // Equal values give equal hashes, in either precision and at any level. All NaNs are equal.
  // There is a key for each value.
  std::uint64_t (*hash)(const T* row, const std::uint64_t* keys, Index count);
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

// The loss of a regression. Its derivative by the output z, for the target y, is
//   squared_error  z − y
//   poisson        e^z − y
//   quantile       1 − quantile if z > y, and otherwise −quantile
struct Loss {
  enum Kind { squared_error, poisson, quantile } kind = squared_error;
  float level = 0.5f;  // Of the quantile.
};

// Trees take rows in tiles, which have kTile bin numbers of one column side by side.
inline constexpr Index kTile = 64;
inline constexpr Index kMostCuts =
    255;  // Of a column. Its bin is the number of cuts below a value.
inline constexpr Index kMostDepth = 8;

// Trees are oblivious: all nodes of a level share a split. A row whose bin in `column` is above
// `bin` goes right. Its turns, with right as 1, are the binary digits of its leaf's number.
struct Split {
  std::int32_t column, bin;
};

// Sums over rows, in fixed point. The gradient's wraps, so it is unsigned, and is read as signed.
struct Cell {
  std::uint32_t hessian, gradient;
};

// A tile's derivatives, times the weights, rounded with dither. All have kTile values an output.
struct Derivatives {
  const float *outputs, *targets, *weights;
  Index count;   // Of outputs.
  bool classes;  // Cross-entropy: logistic for one output, and otherwise with a softmax.
  Loss loss;
  float spread;          // Of the residuals, for a quantile.
  std::uint32_t dither;  // The first row's key. The others follow it.
  Cell* cells;
  float row_share;
  const std::int32_t* signs;  // ±1 for each output.
  // For the sample that chooses the splits: each row's signed sum over the outputs, times the rows
  // that it stands for. It is zero for a row that is left out.
  Cell* sketch;
};

// A node's histogram of kPanel columns has a cell for each bin, and then each column.
struct Scan {
  const Cell* histogram;
  Index bins;
  Cell total;
  float ridge;
};

struct Kernels {
  const char* name;
  // out = AB
  void (*assign)(const Product&, Grid out);
  // out += AB
  void (*add)(const Product&, Grid out);
  // sums += AB in fixed point, wrapping on overflow
  void (*add_fixed)(const Product&, std::int32_t* sums, Index stride);
  // sums = AB in fixed point, with each kPanel of the depth rounded on its own
  void (*sum_panels)(const Product&, std::int32_t* sums, Index stride);
  // values = f(AB), slopes = f′(AB)
  void (*activate)(const Product&, Activation, Grid values, Grid slopes);
  // out = f(AB) · gain + offset, with one gain and offset a column
  void (*apply)(const Product&, Activation, const float* gain, const float* offset, Grid out);
  // slopes *= AB
  void (*backpropagate)(const Product&, Grid slopes);
  // The moments are laid out like the weights.
  void (*descend)(const Product&, const Step&, Grid weights, float* mean, float* square);
  // sums += AB · scale, as integers that wrap on overflow
  void (*add_gradient)(const Product&, float scale, Grid sums);
  // Like `descend`, with such sums in place of the product.
  void (*descend_sums)(Grid sums, Index rows, Index panels, const Step&, Grid weights, float* mean,
                       float* square);
  // values = outputs; zero in the padding
  void (*finish)(const Outputs&);
  // Each row becomes its softmax less `floor`, with zero in the padding.
  void (*softmax)(float* values, Index rows, Index cols, Index stride, float floor);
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

  // bins = how many of the `cuts`, which are padded to kMostCuts, lie below each of kTile values
  void (*find_bins)(const float* values, const float* cuts, std::uint8_t* bins);
  // leaves = where each row of a tile ends up
  void (*find_leaves)(const Split*, Index depth, const std::uint8_t* tile, std::uint8_t* leaves);
  // outputs += values[leaves], for a tile. `values` has `count` of them.
  void (*add_leaves)(const float* values, Index count, const std::uint8_t* leaves, float* outputs);
  void (*differentiate)(const Derivatives&);
  // gains += what the node gains by a split after each bin, laid out like the histogram
  void (*add_gains)(const Scan&, float* gains);

  RowKernels<float> floats;
  RowKernels<double> doubles;

  // Whether int8 products are faster than those of floats. They work at every level.
  bool fast_int8;
  void (*quantise)(const float* values, Index count, std::uint8_t* row);
  void (*expand)(const std::uint8_t* row, Index count, float* values);
  // Writes `quads` × 4 quantised rows, of `chunks` × 64 bytes each, to the planes.
  void (*interleave)(const std::uint8_t* rows, Index quads, Index chunks, Planes);
  // Rounds a matrix. With `row_scales`, rows are multiplied by them, and the rounding is dithered.
  void (*round_to_quads)(Grid from, const float* row_scales, Index rows, Index panels, Quads to);
  // Like `activate`, where A is quantised rows and B the weights' words, and a bias is added.
  // The slopes may be null.
  void (*activate_int8)(const Product&, const float* row_scales, Quads weights, const float* bias,
                        Activation, Grid values, Grid slopes);
  void (*add_gradient_int8)(const Int8Gradient&, float scale, Grid sums);
  void (*descend_int8)(const Int8Update&, const Step&);
};

}  // namespace hybridcc::simd
