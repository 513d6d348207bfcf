// What every bound function shares: where it runs, and how it lets go of the GIL.
#pragma once

#include <pybind11/functional.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "base/team.hpp"
#include "bindings/arrays.hpp"
#include "simd/dispatch.hpp"

namespace hybridcc::bindings {

using namespace py::literals;
using Arrays = std::vector<py::array>;

inline py::array borrow(std::span<std::int32_t> words) {
  const py::capsule base(words.data());  // An array with a base is not a copy.
  return py::array_t<std::int32_t>(std::ssize(words), words.data(), base);
}

// The kernels, threads and ranks that a call runs on.
struct Engine {
  Engine(const std::string& level, int threads, py::object comm, py::object should_stop,
         bool sharded)
      : kernels(simd::level(level)), context{threads, 0, 1, {}, {}, sharded} {
    require(threads > 0 && !(sharded && comm.is_none()), "bad threads, or shards without ranks");
    if (!comm.is_none()) {
      context.rank = comm.attr("rank").cast<int>();
      context.ranks = comm.attr("size").cast<int>();
    }
    context.add_over_ranks = [comm](std::span<std::int32_t> words) {
      const py::gil_scoped_acquire gil;
      comm.attr("add_in_place")(borrow(words));
    };
    context.should_stop = [should_stop] {
      const py::gil_scoped_acquire gil;
      if (PyErr_CheckSignals() != 0) throw py::error_already_set();
      return !should_stop.is_none() && should_stop().cast<bool>();
    };
  }

  const simd::Kernels& kernels;
  Context context;
};

// The arguments are evaluated, and the arrays thereby checked, before the GIL is let go.
template <class Function, class... Arguments>
auto without_gil(Function function, const Arguments&... arguments) {
  const py::gil_scoped_release released;
  return function(arguments...);
}

inline simd::Activation activation(const std::string& name) {
  if (name == "identity") return simd::Activation::identity;
  if (name == "gelu") return simd::Activation::gelu;
  if (name == "sigmoid") return simd::Activation::sigmoid;
  if (name == "gaussian") return simd::Activation::gaussian;
  if (name == "relu") return simd::Activation::relu;
  throw std::invalid_argument("unknown activation " + name);
}

}  // namespace hybridcc::bindings
