// Chooses among the compiled kernels at run time.
#pragma once

#include <string_view>
#include <vector>

#include "simd/kernels.hpp"

namespace hybridcc::simd {

// The levels that this processor can run, slowest first.
const std::vector<const Kernels*>& supported();

// Throws std::invalid_argument unless the level is supported.
const Kernels& level(std::string_view name);

}  // namespace hybridcc::simd
