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
  Predictor(std::vector<double> centre, std::vector<double> gain, std::vector<float> low,
            std::vector<float> high, std::vector<const nn::Layer*> layers, const Forest* forest)
      : centre_(std::move(centre)),
        gain_(std::move(gain)),
        low_(std::move(low)),
        high_(std::move(high)),
        layers_(std::move(layers)),
        forest_(forest) {
    require(!layers_.empty() && gain_.size() == centre_.size() && low_.size() == centre_.size() &&
                high_.size() == centre_.size() && (!forest || forest->width == std::ssize(centre_)),
            "the scaling or the trees do not fit the layers");
  }

  Predictor(const Predictor&) = delete;

  py::array run(const Engine& e, const py::array& table) const {
    return with_trees(e, table, [&]<class T>(View<const T> values, View<float> out) {
      without_gil(nn::predict<T>, e.kernels, e.context, values, columns(), layers_, out);
    });
  }

  py::array estimate(const Engine& e, const py::array& table, const py::array& steps) {
    if (rounded_.empty()) {  // The GIL guards this.
      std::vector<nn::RoundedLayer> all;
      for (const nn::Layer* layer : layers_) all.emplace_back(e.kernels, *layer);
      rounded_ = std::move(all);
    }
    return with_trees(e, table, [&]<class T>(View<const T> values, View<float> out) {
      without_gil(nn::estimate<T>, e.kernels, e.context, values, columns(), rounded_, out,
                  span<float>(steps));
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

  simd::Columns columns() const {
    return {centre_.data(), gain_.data(), low_.data(), high_.data(), std::ssize(centre_)};
  }

  template <class Network>
  py::array with_trees(const Engine& e, const py::array& table, Network network) const {
    require(table.ndim() == 2, "the table has the wrong shape");
    const py::array_t<float> out({table.shape(0), outputs()});
    with_table(table, [&]<class T>(View<const T> values) {
      network(values, view<float>(out));
      if (forest_)
        without_gil(trees::add_scaled<T>, e.kernels, e.context, forest_->trees, forest_->bins,
                    values, columns(), view<float>(out));
    });
    return out;
  }

  std::vector<double> centre_, gain_;
  std::vector<float> low_, high_;
  std::vector<const nn::Layer*> layers_;
  const Forest* forest_;
  std::vector<nn::RoundedLayer> rounded_;
};

}  // namespace

void bind_predictor(py::module_& m) {
  py::class_<Predictor>(m, "Predictor")
      .def(py::init<std::vector<double>, std::vector<double>, std::vector<float>,
                    std::vector<float>, std::vector<const nn::Layer*>, const Forest*>(),
           "centre"_a, "gain"_a, "low"_a, "high"_a, "layers"_a, "forest"_a = py::none(),
           py::keep_alive<1, 6>(), py::keep_alive<1, 7>())
      .def("run", &Predictor::run, "engine"_a, "table"_a)
      .def("estimate", &Predictor::estimate, "engine"_a, "table"_a, "steps"_a)
      .def("attribute", &Predictor::attribute, "engine"_a, "scaled"_a);
}

}  // namespace hybridcc::bindings
