// A forest's arrays as views.
#pragma once

#include "bindings/arrays.hpp"
#include "trees/forest.hpp"

namespace hybridcc::bindings {

// Each tree has a row of `array`, with a column and a bin for each level.
template <class Split>
View<Split> splits_of(const py::array& array) {
  const auto numbers =
      view<std::conditional_t<std::is_const_v<Split>, const std::int32_t, std::int32_t>>(array);
  require(numbers.cols % 2 == 0, "a split has two numbers");
  return {reinterpret_cast<Split*>(numbers.data), numbers.rows, numbers.cols / 2, numbers.cols / 2};
}

// Checked once, so that one row costs one short call.
struct Forest {
  Forest(py::array inputs, py::array cuts, py::array splits, py::array leaves, Index n_inputs)
      : arrays{inputs, cuts, splits, leaves},
        bins{span<const std::int64_t>(inputs), view<const float>(cuts)},
        trees{splits_of<const simd::Split>(splits), view<const float>(leaves)},
        width(n_inputs) {
    bins.check(n_inputs);
    trees.check(bins.cuts.rows);
  }

  std::vector<py::array> arrays;
  trees::Bins bins;
  trees::Trees trees;
  Index width;
};

}  // namespace hybridcc::bindings
