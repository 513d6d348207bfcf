// The part of hybridcc._core that runs and trains local layers.
#include "nn/local.hpp"

#include "bindings/engine.hpp"

namespace hybridcc::bindings {
namespace {

// The image's height, width and channels; a window's height and width; the step and the margin.
using Tiling = std::array<Index, 7>;

nn::LocalLayer layer_of(const Tiling& t, const py::array& weights, const std::string& kind) {
  return {
      {{t[0], t[1], t[2]}, t[3], t[4], t[5], t[6]}, view<const float>(weights), activation(kind)};
}

}  // namespace

void bind_local(py::module_& m) {
  m.def("local_forward", [](const Engine& engine, const Tiling& tiling, py::array weights,
                            const std::string& kind, py::array inputs, py::array values,
                            py::array slopes) {
    without_gil(nn::local_forward, engine.kernels, engine.context, layer_of(tiling, weights, kind),
                view<const float>(inputs), view<float>(values), view<float>(slopes));
  });
  m.def("local_backward",
        [](const Engine& engine, const Tiling& tiling, py::array weights, py::array inputs,
           py::array deltas, py::array slopes, py::array gradient, py::array input_deltas) {
          without_gil(nn::local_backward, engine.kernels, engine.context,
                      layer_of(tiling, weights, "identity"), view<const float>(inputs),
                      view<const float>(deltas), view<const float>(slopes),
                      view<std::int32_t>(gradient), view<float>(input_deltas));
        });
  m.def("descend",
        [](const Engine& engine, const nn::Descent& descent, Index step, Index steps, float rate,
           py::array gradient, py::array weights, py::array mean, py::array square) {
          without_gil(nn::descend, engine.kernels, engine.context,
                      descent.at(step, steps, Index(simd::kGradientScale), rate),
                      view<std::int32_t>(gradient), view<float>(weights), view<float>(mean),
                      view<float>(square));
        });
}

}  // namespace hybridcc::bindings
