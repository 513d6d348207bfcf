// The networks of fixed size: layered, radial and Hopfield.
#include "bindings/engine.hpp"
#include "nn/backprop.hpp"
#include "nn/binarise.hpp"
#include "nn/hopfield.hpp"
#include "nn/radial.hpp"

namespace hybridcc::bindings {
namespace {

using Image = std::array<Index, 3>;

nn::Convolutions convolutions(Image image, Index side, const Arrays& filters) {
  return {{image[0], image[1], image[2]}, side, views<float>(filters)};
}

// Keeps alive the arrays that its views borrow.
struct HeldJob : nn::BackpropJob {
  py::tuple arrays;
};

void bind_layered(py::module_& m) {
  py::class_<nn::BackpropSettings>(m, "BackpropSettings")
      .def(py::init<nn::Descent, float, float, Index, Index, double, Index, bool, std::uint64_t>(),
           py::kw_only(), "descent"_a, "rate"_a, "smoothing"_a, "batch"_a, "epochs"_a,
           "error_goal"_a, "shift"_a, "mirror"_a, "seed"_a)
      .def_readonly("epochs", &nn::BackpropSettings::epochs);
  py::class_<HeldJob>(m, "BackpropJob")
      .def(py::init([](py::array inputs, py::array rows, py::array labels, py::array weights,
                       const Arrays& layers, const std::string& kind,
                       const nn::BackpropSettings& settings, Image image, Index side,
                       const Arrays& filters) {
             const nn::Examples examples{source(inputs), span<const std::int64_t>(rows),
                                         span<const std::int32_t>(labels),
                                         span<const float>(weights)};
             return HeldJob{{examples, convolutions(image, side, filters), views<float>(layers),
                             activation(kind), settings},
                            py::make_tuple(inputs, rows, labels, weights, layers, filters)};
           }),
           "inputs"_a, "rows"_a, "labels"_a, "weights"_a, "layers"_a, "activation"_a, "settings"_a,
           "image"_a = Image{1, 1, 1}, "side"_a = 1, "filters"_a = Arrays{});
  m.def(
      "backpropagate",
      [](const Engine& e, const HeldJob& job, const nn::Report& report) {
        return without_gil(nn::backpropagate, e.kernels, e.context, job, report);
      },
      "engine"_a, "job"_a, "report"_a = py::none());
  m.def(
      "backpropagate_each",
      [](const Engine& e, const std::vector<HeldJob>& held, const nn::Report& report) {
        const std::vector<nn::BackpropJob> jobs(held.begin(), held.end());
        return without_gil(nn::backpropagate_each, e.kernels, e.context, jobs, report);
      },
      "engine"_a, "jobs"_a, "report"_a = py::none());
  m.def(
      "convolve",
      [](const Engine& e, py::array images, Image image, Index side, const Arrays& filters,
         py::array out) {
        without_gil(nn::convolve, e.kernels, e.context, convolutions(image, side, filters),
                    view<const float>(images), view<float>(out));
      },
      "engine"_a, "images"_a, "image"_a, "side"_a, "filters"_a, "out"_a);
}

void bind_radial(py::module_& m) {
  m.def(
      "find_centres",
      [](const Engine& e, const Arrays& groups, bool symmetry, const Arrays& centres) {
        without_gil(nn::find_centres, e.kernels, e.context, views<const float>(groups), symmetry,
                    views<float>(centres));
      },
      "engine"_a, "groups"_a, "symmetry"_a, "centres"_a);
  py::class_<nn::Gaussians>(m, "Gaussians")
      .def(py::init([](py::array centres, float width) {
             return nn::Gaussians(view<const float>(centres), width);
           }),
           "centres"_a, "width"_a)
      .def(
          "respond",
          [](const nn::Gaussians& units, const Engine& e, py::array inputs, py::array out) {
            without_gil(std::mem_fn(&nn::Gaussians::respond), units, e.kernels, e.context,
                        view<const float>(inputs), view<float>(out));
          },
          "engine"_a, "inputs"_a, "out"_a);
  m.def(
      "add_gram",
      [](const Engine& e, py::array values, py::array sums) {
        without_gil(nn::add_gram, e.kernels, e.context, view<const float>(values),
                    view<double>(sums));
      },
      "engine"_a, "values"_a, "sums"_a);
}

void bind_hopfield(py::module_& m) {
  m.def(
      "binarise",
      [](const Engine& e, py::array images, Index width, float clip, py::array out) {
        without_gil(nn::binarise, e.context, view<const float>(images), width, clip,
                    view<std::uint64_t>(out));
      },
      "engine"_a, "images"_a, "width"_a, "clip"_a, "out"_a);
  py::class_<nn::Hopfield>(m, "Hopfield")
      .def(py::init([](py::array patterns, Index neurons) {
             return nn::Hopfield(view<const std::uint64_t>(patterns), neurons);
           }),
           "patterns"_a, "neurons"_a);
  m.def(
      "recall",
      [](const Engine& e, const std::vector<const nn::Hopfield*>& networks, py::array probes,
         Index most_updates, py::array overlaps, py::array updates) {
        without_gil(nn::recall, e.kernels, e.context, networks, view<const std::uint64_t>(probes),
                    most_updates, view<std::int32_t>(overlaps), view<std::int32_t>(updates));
      },
      "engine"_a, "networks"_a, "probes"_a, "most_updates"_a, "overlaps"_a, "updates"_a);
}

}  // namespace

void bind_networks(py::module_& m) {
  bind_layered(m);
  bind_radial(m);
  bind_hopfield(m);
}

}  // namespace hybridcc::bindings
