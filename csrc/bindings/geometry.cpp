// The part of hybridcc._core that registers scans.
#include "bindings/engine.hpp"
#include "geometry/cloud.hpp"
#include "geometry/locate.hpp"
#include "geometry/occupancy.hpp"
#include "geometry/render.hpp"
#include "geometry/resample.hpp"

namespace hybridcc::bindings {
namespace {

using namespace geometry;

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

// A pose is twelve numbers: its axes x, y and z, and its origin.
std::vector<Pose> to_poses(py::array array) {
  const Points rows = to_points(array.reshape({Index(array.size() / 3), Index(3)}));
  require(!rows.empty() && rows.size() % 4 == 0, "a pose has three axes and an origin");
  std::vector<Pose> poses;
  for (std::size_t i = 0; i < rows.size(); i += 4) {
    poses.push_back({rows[i], rows[i + 1], rows[i + 2], rows[i + 3]});
  }
  return poses;
}

py::array_t<float> to_array(const Pose& pose) { return py::array_t<float>({4, 3}, &pose.x.x); }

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

  py::list find(const py::array& scan, int noses, int most) const {
    py::list poses;
    for (const Pose& pose : without_gil(candidates, face_, to_points(scan), noses, most)) {
      poses.append(to_array(pose));
    }
    return poses;
  }

  py::array refined(const py::array& scan, const py::array& pose) const {
    return to_array(without_gil(refine, face_, to_points(scan), to_poses(pose).front()));
  }

  py::tuple rebuilt(const py::array& scan, const py::array& pose, float stiffness) const {
    const Resampled face =
        without_gil(resample, to_points(scan), to_poses(pose).front(), generic_, trust_, stiffness);
    const std::vector<Index> shape{generic_.lattice.rows, generic_.lattice.cols};
    return py::make_tuple(to_array(face.pose), py::array_t<float>(shape, face.depth.data()),
                          py::array_t<float>(shape, face.support.data()));
  }

 private:
  Template face_;
  Spline generic_;
  std::vector<float> trust_;
};

}  // namespace

void bind_geometry(py::module_& m) {
  m.def("render", [](const py::array& vertices, const py::array& triangles, py::array depth) {
    without_gil(render, to_points(vertices), view<const std::int32_t>(triangles),
                view<float>(depth));
  });
  m.def("thin", [](const py::array& points, float cube) {
    require(cube >= 0.1f, "the cubes are too small");
    const Points kept = without_gil(thin, to_points(points), cube);
    return py::array_t<float>({std::ssize(kept), Index(3)},
                              reinterpret_cast<const float*>(kept.data()));
  });
  m.attr("CELLS") = py::make_tuple(kCells[0], kCells[1], kCells[2]);
  m.def("occupancy", [](const py::array& scan, const py::array& frames) {
    const Points points = to_points(scan);
    const std::vector<Pose> poses = to_poses(frames);
    py::array_t<float> cells({std::ssize(poses), Index(kCellCount)});
    const auto rows = view<float>(cells);
    without_gil([&] {
      for (Index i = 0; i < rows.rows; ++i) occupancy(points, poses[i], rows[i]);
    });
    return cells;
  });
  py::class_<FaceFinder>(m, "FaceFinder")
      .def(py::init<py::array, py::array, py::array, py::array, py::array, std::array<int, 3>,
                    std::array<float, 3>, float, py::array, py::array, float, float>(),
           py::kw_only(), "points"_a, "normals"_a, "telling"_a, "rigid"_a, "nearest"_a, "shape"_a,
           "corner"_a, "voxel"_a, "depth"_a, "trust"_a, "bottom"_a, "step"_a)
      .def("candidates", &FaceFinder::find, "scan"_a, "noses"_a, "most"_a)
      .def("refine", &FaceFinder::refined, "scan"_a, "pose"_a)
      .def("resample", &FaceFinder::rebuilt, "scan"_a, "pose"_a, "stiffness"_a);
}

}  // namespace hybridcc::bindings
