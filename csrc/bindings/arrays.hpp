// NumPy arrays as views. Nothing is converted or copied: a wrong type or layout is an error.
#pragma once

#include <pybind11/numpy.h>

#include <span>
#include <type_traits>
#include <vector>

#include "nn/block.hpp"

namespace hybridcc::bindings {

namespace py = pybind11;

template <class T>
bool holds(const py::array& array) {
  return py::isinstance<py::array_t<std::remove_const_t<T>, py::array::c_style>>(array);
}

// A one-dimensional array becomes one row.
template <class T>
View<T> view(py::array array) {
  require(holds<T>(array), "an array has the wrong type or is not C-contiguous");
  require(array.ndim() == 1 || array.ndim() == 2, "an array must have one or two dimensions");
  const Index rows = array.ndim() == 1 ? 1 : array.shape(0), cols = array.shape(array.ndim() - 1);
  if constexpr (std::is_const_v<T>) {
    return {static_cast<T*>(array.data()), rows, cols, cols};
  } else {
    return {static_cast<T*>(array.mutable_data()), rows, cols, cols};
  }
}

template <class T>
std::span<T> span(const py::array& array) {
  return {view<T>(array).data, std::size_t(array.size())};
}

template <class T>
std::vector<View<T>> views(const std::vector<py::array>& arrays) {
  std::vector<View<T>> all;
  for (const auto& array : arrays) all.push_back(view<T>(array));
  return all;
}

// Calls call(view) with the table in its own precision.
template <class Call>
void with_table(const py::array& table, Call call) {
  holds<float>(table) ? call(view<const float>(table)) : call(view<const double>(table));
}

inline nn::Goal goal(const py::array& targets, float smoothing, simd::Loss loss = {}) {
  if (holds<std::int32_t>(targets)) return {span<const std::int32_t>(targets), {}, smoothing};
  return {{}, view<const float>(targets), 0, loss};
}

inline nn::Source source(const py::array& array) {
  if (holds<std::uint8_t>(array)) return view<const std::uint8_t>(array);
  return view<const float>(array);
}

inline nn::Features features(const simd::Kernels& kernels, const std::vector<py::array>& arrays) {
  std::vector<nn::Source> parts;
  for (const auto& array : arrays) parts.push_back(source(array));
  return {kernels, std::move(parts)};
}

}  // namespace hybridcc::bindings
