// hybridcc._cuda. Its Python signatures are in python/hybridcc/_cuda.pyi.
#include "bindings/engine.hpp"
#include "cuda/gpu.hpp"

namespace hybridcc::bindings {
namespace {

using Layers = std::vector<std::tuple<py::array, std::string, py::array, py::array>>;

std::vector<cuda::Layer> layers(const Layers& given) {
  std::vector<cuda::Layer> all;
  for (const auto& [weights, kind, gain, offset] : given) {
    all.push_back({view<const float>(weights), activation(kind), span<const float>(gain),
                   span<const float>(offset)});
  }
  return all;
}

}  // namespace

PYBIND11_MODULE(_cuda, m) {
  py::module_::import("hybridcc._core");  // It registers the engine and the settings.
  py::register_local_exception<cuda::Error>(m, "CudaError", PyExc_OSError);
  py::class_<cuda::Gpu>(m, "Gpu", py::module_local())
      .def_readonly("index", &cuda::Gpu::index)
      .def_readonly("name", &cuda::Gpu::name)
      .def_readonly("uuid", &cuda::Gpu::uuid)
      .def_readonly("bytes", &cuda::Gpu::bytes);
  m.def("gpus", cuda::gpus);
  py::class_<cuda::Store>(m, "Store", py::module_local())
      .def(py::init([](const Engine& e, const cuda::Gpu& gpu, py::array inputs, py::array targets,
                       Index outputs) {
             return without_gil(
                 [](const auto&... all) { return std::make_unique<cuda::Store>(all...); },
                 e.context, gpu, view<const float>(inputs), goal(targets, 0), outputs);
           }),
           "engine"_a, "gpu"_a, "inputs"_a, "targets"_a, "outputs"_a)
      .def(
          "install",
          [](cuda::Store& store, const Layers& given) {
            without_gil(std::mem_fn(&cuda::Store::install), &store, layers(given));
          },
          "layers"_a)
      .def(
          "forward",
          [](const cuda::Store& store, const Layers& given, py::array rows, py::array out) {
            without_gil(std::mem_fn(&cuda::Store::forward), store, layers(given),
                        span<const std::int64_t>(rows), view<float>(out));
          },
          "layers"_a, "rows"_a, "out"_a)
      .def(
          "train_block",
          [](const cuda::Store& store, const Engine& e, float smoothing, py::array batches,
             const nn::BlockSettings& settings, py::array units, py::array output, py::array bias,
             float shrinkage, int side, simd::Loss loss) {
            const nn::Block block{
                view<float>(units), view<float>(output), view<float>(bias), {}, shrinkage};
            return without_gil(std::mem_fn(&cuda::Store::train_block), store, e.context,
                               view<const std::int64_t>(batches), smoothing, loss, settings, block,
                               side);
          },
          "engine"_a, py::kw_only(), "smoothing"_a, "batches"_a, "settings"_a, "units"_a,
          "output"_a, "bias"_a, "shrinkage"_a, "side"_a = 0, "loss"_a = simd::Loss{});
}

}  // namespace hybridcc::bindings
