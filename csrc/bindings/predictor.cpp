// A whole model, held so that one row costs one short call.
#include "bindings/engine.hpp"
#include "bindings/forest.hpp"
#include "nn/attribute.hpp"
#include "trees/shapley.hpp"

namespace hybridcc::bindings {
namespace {

class Predictor {
 public:
  // The trees of a `forest`, which may be null, are added to the last outputs.
  Predictor(const nn::Scaler& scaler, std::vector<const nn::Layer*> layers, const Forest* forest)
      : scaler_(scaler), layers_(std::move(layers)), forest_(forest) {
    require(!layers_.empty() && (!forest || forest->width == scaler.inputs()),
            "the layers or the trees do not fit the inputs");
  }

  Predictor(const Predictor&) = delete;

  py::array run(const Engine& e, const py::array& table) const {
    return with_trees(e, table, [&]<class T>(View<const T> values, View<float> out) {
      without_gil(nn::predict<T>, e.kernels, e.context, values, scaler_, layers_, out);
    });
  }

  py::array estimate(const Engine& e, const py::array& table, const py::array& steps) {
    if (rounded_.empty()) {  // The GIL guards this.
      std::vector<nn::RoundedLayer> all;
      for (const nn::Layer* layer : std::span(layers_).first(layers_.size() - 1))
        all.emplace_back(e.kernels, *layer);
      rounded_ = std::move(all);
    }
    return with_trees(e, table, [&]<class T>(View<const T> values, View<float> out) {
      without_gil(nn::estimate<T>, e.kernels, e.context, values, scaler_, rounded_,
                  std::cref(*layers_.back()), out, span<float>(steps));
    });
  }

  py::array attribute(const Engine& e, const py::array& scaled) const {
    const auto inputs = view<const float>(scaled);
    const py::array_t<float> out({inputs.rows, outputs() * inputs.cols});
    without_gil(nn::attribute, e.kernels, e.context, inputs, layers_, view<float>(out));
    if (forest_)
      without_gil(trees::add_shapley_values, e.kernels, e.context, forest_->trees, forest_->bins,
                  inputs, view<float>(out));
    return out;
  }

 private:
  Index outputs() const { return layers_.back()->weights.cols; }

  template <class Network>
  py::array with_trees(const Engine& e, const py::array& table, Network network) const {
    require(table.ndim() == 2, "the table has the wrong shape");
    const py::array_t<float> out({table.shape(0), outputs()});
    with_table(table, [&]<class T>(View<const T> values) {
      network(values, view<float>(out));
      if (forest_)
        without_gil(trees::add_scaled<T>, e.kernels, e.context, forest_->trees, forest_->bins,
                    values, scaler_, view<float>(out));
    });
    return out;
  }

  const nn::Scaler& scaler_;
  std::vector<const nn::Layer*> layers_;
  const Forest* forest_;
  std::vector<nn::RoundedLayer> rounded_;
};

}  // namespace

void bind_predictor(py::module_& m) {
  py::class_<Predictor>(m, "Predictor")
      .def(py::init<const nn::Scaler&, std::vector<const nn::Layer*>, const Forest*>(), "scaler"_a,
           "layers"_a, "forest"_a = py::none(), py::keep_alive<1, 2>(), py::keep_alive<1, 3>(),
           py::keep_alive<1, 4>())
      .def("run", &Predictor::run, "engine"_a, "table"_a)
      .def("estimate", &Predictor::estimate, "engine"_a, "table"_a, "steps"_a)
      .def("attribute", &Predictor::attribute, "engine"_a, "scaled"_a);
}

}  // namespace hybridcc::bindings
