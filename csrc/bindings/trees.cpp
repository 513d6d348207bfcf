// The part of hybridcc._core that grows and runs trees.
#include "bindings/engine.hpp"
#include "bindings/forest.hpp"
#include "trees/boost.hpp"

namespace hybridcc::bindings {
namespace {

trees::Fold fold_of(const py::handle& fold) {
  const auto array = [&](const char* name) {
    require(py::isinstance<py::array>(fold.attr(name)), "a fold has arrays");
    return py::array(fold.attr(name));
  };
  return {span<const std::int64_t>(array("rows")),
          span<const float>(array("weights")),
          view<float>(array("outputs")),
          fold.attr("first").cast<Index>(),
          fold.attr("seed").cast<std::uint64_t>(),
          span<const float>(array("odds")),
          span<double>(array("gains")),
          splits_of<simd::Split>(array("splits")),
          view<float>(array("leaves"))};
}

}  // namespace

void bind_trees(py::module_& m) {
  m.attr("MOST_CUTS") = simd::kMostCuts;
  py::class_<Forest>(m, "Forest")
      .def(py::init<py::array, py::array, py::array, py::array, Index>(), "inputs"_a, "cuts"_a,
           "splits"_a, "leaves"_a, "n_inputs"_a);
  py::class_<trees::Boosting>(m, "Boosting")
      .def(py::init<float, float, float, float, Index, int, float, float, float>(), py::kw_only(),
           "rate"_a, "ridge"_a, "smoothing"_a, "row_share"_a, "columns"_a, "coarseness"_a,
           "jitter"_a, "magnitude"_a, "spread"_a);
  m.def(
      "boost",
      [](const Engine& e, py::array bins, py::array tops, py::array targets, simd::Loss loss,
         const trees::Boosting& settings, const std::vector<py::object>& given) {
        std::vector<trees::Fold> folds;
        for (const auto& fold : given) folds.push_back(fold_of(fold));
        return without_gil(trees::boost, e.kernels, e.context, view<const std::uint8_t>(bins),
                           span<const std::uint8_t>(tops), goal(targets, 0, loss), settings, folds);
      },
      "engine"_a, "bins"_a, "tops"_a, "targets"_a, "loss"_a, "settings"_a, "folds"_a);
  m.def(
      "choose_cuts",
      [](py::array sorted, int coarseness, py::array out) {
        without_gil(trees::choose_cuts, view<const float>(sorted), coarseness, view<float>(out));
      },
      "ascending"_a, "coarseness"_a, "out"_a);
  m.def(
      "bin_rows",
      [](const Engine& e, py::array inputs, py::array cuts, py::array rows, py::array out) {
        without_gil(trees::bin_rows, e.kernels, e.context,
                    trees::Bins{span<const std::int64_t>(inputs), view<const float>(cuts)},
                    view<const float>(rows), view<std::uint8_t>(out));
      },
      "engine"_a, "inputs"_a, "cuts"_a, "rows"_a, "out"_a);
  m.def(
      "add_trees",
      [](const Engine& e, py::array splits, py::array leaves, py::array bins, py::array rows,
         py::array out) {
        without_gil(trees::add_binned, e.kernels, e.context,
                    trees::Trees{splits_of<const simd::Split>(splits), view<const float>(leaves)},
                    view<const std::uint8_t>(bins), span<const std::int64_t>(rows),
                    view<float>(out));
      },
      "engine"_a, "splits"_a, "leaves"_a, "bins"_a, "rows"_a, "out"_a);
}

}  // namespace hybridcc::bindings
