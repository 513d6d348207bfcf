// The part of hybridcc._core that samples photos and searches them.
#include <pybind11/complex.h>

#include "bindings/engine.hpp"
#include "pictures/lbp.hpp"
#include "pictures/picture.hpp"

namespace hybridcc::bindings {

void bind_pictures(py::module_& m) {
  using namespace pictures;
  py::class_<Picture>(m, "Picture")
      .def(py::init([](py::array pixels) {
        return without_gil([](View<const float> given) { return Picture(given); },
                           view<const float>(pixels));
      }))
      .def("sample",
           [](const Picture& picture, py::array firsts, py::array steps, Index rows, Index cols) {
             const auto first = span<const Point>(firsts), step = span<const Point>(steps);
             require(first.size() == step.size(), "each sample needs a first point and a step");
             py::array_t<float> out({std::ssize(first), rows, cols});
             float* const data = out.mutable_data();
             without_gil([&] {
               for (Index i = 0; i < std::ssize(first); ++i)
                 picture.sample(first[i], step[i], {data + i * rows * cols, rows, cols, cols});
             });
             return out;
           });
  py::class_<Stump>(m, "Stump")
      .def(py::init<std::array<int, 4>, std::array<std::int32_t, 8>, std::array<float, 2>>());
  py::class_<Stage>(m, "Stage").def(py::init<std::vector<Stump>, float>());
  py::class_<LbpCascade>(m, "LbpCascade")
      .def(py::init<int, std::vector<Stage>>())
      .def("scan", [](const LbpCascade& cascade, py::array pixels, Index stride, py::array out) {
        without_gil(std::mem_fn(&LbpCascade::scan), cascade, view<const float>(pixels), stride,
                    view<std::uint8_t>(out));
      });
}

}  // namespace hybridcc::bindings
