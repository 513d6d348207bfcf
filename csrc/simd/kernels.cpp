// Compiled once for each instruction set, with SIMD_LEVEL and SIMD_LANES defined.
#include "simd/images.hpp"
#include "simd/int8.hpp"
#include "simd/layers.hpp"
#include "simd/outputs.hpp"
#include "simd/rows.hpp"
#include "simd/trees.hpp"

#define SIMD_QUOTE(text) #text
#define SIMD_NAME(level) SIMD_QUOTE(level)

namespace hybridcc::simd::SIMD_LEVEL {

extern const Kernels kernels{
    .name = SIMD_NAME(SIMD_LEVEL),
    .assign = assign,
    .add = add,
    .add_fixed = add_fixed,
    .sum_panels = sum_panels,
    .activate = activate,
    .apply = apply,
    .backpropagate = backpropagate,
    .descend = descend,
    .add_gradient = add_gradient,
    .descend_sums = descend_sums,
    .finish = finish,
    .softmax = softmax,
    .cut_patches = cut_patches,
    .add_patches = add_patches,
    .pool = pool,
    .unpool = unpool,
    .hamming = hamming,
    .find_bins = find_bins,
    .find_leaves = find_leaves,
    .add_leaves = add_leaves,
    .differentiate = differentiate,
    .add_gains = add_gains,
    .floats = kRowKernels<float>,
    .doubles = kRowKernels<double>,
    .fast_int8 = kLanes > 4,
    .quantise = quantise,
    .expand = expand,
    .interleave = interleave,
    .round_to_quads = round_to_quads,
    .activate_int8 = activate_int8,
    .add_gradient_int8 = add_gradient_int8,
    .descend_int8 = descend_int8,
};

}  // namespace hybridcc::simd::SIMD_LEVEL
