// The part of hybridcc._core that registers scans.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bindings/arrays.hpp"
#include "geometry/cloud.hpp"
#include "geometry/locate.hpp"
#include "geometry/resample.hpp"

namespace hybridcc::bindings {
namespace {

using namespace geometry;
using namespace py::literals;

Points to_points(const py::array& array) {
  const auto table = view<const float>(array);
  require(table.cols == 3, "points need three coordinates");
  Points points(table.rows);
  for (Index i = 0; i < table.rows; ++i) {
    points[i] = {table[i][0], table[i][1], table[i][2]};
    require(length(points[i]) < 1e5f, "points must be finite, and within 100 m");
  }
  return points;
}

template <class T>
std::vector<T> to_vector(const py::array& array) {
  const auto values = span<const T>(array);
  return {values.begin(), values.end()};
}

class FaceFinder {
 public:
  FaceFinder(py::array points, py::array normals, py::array telling, py::array rigid,
             py::array nearest, std::array<int, 3> shape, std::array<float, 3> corner, float voxel,
             py::array depth, py::array trust, float bottom, float step)
      : face_{
            {}, to_vector<std::int16_t>(nearest), shape, {corner[0], corner[1], corner[2]}, voxel},
        generic_{{int(depth.shape(0)), int(depth.shape(1)), bottom, step}, to_vector<float>(depth)},
        trust_(to_vector<float>(trust)) {
    const Points p = to_points(points), n = to_points(normals);
    const auto t = to_vector<float>(telling), r = to_vector<float>(rigid);
    require(n.size() == p.size() && t.size() == p.size() && r.size() == p.size() &&
                trust_.size() == generic_.nodes.size() &&
                std::ssize(face_.nearest) == Index(shape[0]) * shape[1] * shape[2] &&
                std::ranges::all_of(face_.nearest, [&](int i) { return i < std::ssize(p); }),
            "the template's arrays do not fit together");
    for (std::size_t i = 0; i < p.size(); ++i) face_.samples.push_back({p[i], n[i], t[i], r[i]});
  }

  py::tuple find(const py::array& scan, int noses, float stiffness) const {
    Points points = to_points(scan);
    const Resampled face = [&] {
      const py::gil_scoped_release released;
      points = thin(points, 1.5f);
      return resample(points, locate(face_, points, noses), generic_, trust_, stiffness);
    }();
    const auto& [x, y, z, o] = face.pose;
    const float pose[] = {x.x, x.y, x.z, y.x, y.y, y.z, z.x, z.y, z.z, o.x, o.y, o.z};
    const std::vector<Index> shape{generic_.lattice.rows, generic_.lattice.cols};
    return py::make_tuple(py::array_t<float>({4, 3}, pose),
                          py::array_t<float>(shape, face.depth.data()),
                          py::array_t<float>(shape, face.support.data()));
  }

 private:
  Template face_;
  Spline generic_;
  std::vector<float> trust_;
};

}  // namespace

void bind_geometry(py::module_& m) {
  py::class_<FaceFinder>(m, "FaceFinder")
      .def(py::init<py::array, py::array, py::array, py::array, py::array, std::array<int, 3>,
                    std::array<float, 3>, float, py::array, py::array, float, float>(),
           py::kw_only(), "points"_a, "normals"_a, "telling"_a, "rigid"_a, "nearest"_a, "shape"_a,
           "corner"_a, "voxel"_a, "depth"_a, "trust"_a, "bottom"_a, "step"_a)
      .def("find", &FaceFinder::find, "scan"_a, "noses"_a, "stiffness"_a);
}

}  // namespace hybridcc::bindings
