// hybridcc._core. Its Python signatures are in python/hybridcc/_core.pyi.
#include <tuple>

#include "base/shared_sum.hpp"
#include "bindings/engine.hpp"
#include "nn/block.hpp"
#include "nn/classic.hpp"
#include "nn/draw.hpp"
#include "nn/expand.hpp"
#include "nn/forward.hpp"
#include "nn/inputs.hpp"

namespace hybridcc::bindings {
namespace {

nn::Patterns patterns(const py::array& rows, const py::array& weights, const py::array& values) {
  return {span<const std::int64_t>(rows), span<const float>(weights), view<const float>(values)};
}

simd::Loss::Kind loss_kind(const std::string& name) {
  if (name == "squared_error") return simd::Loss::squared_error;
  if (name == "poisson") return simd::Loss::poisson;
  if (name == "quantile") return simd::Loss::quantile;
  throw std::invalid_argument("unknown loss " + name);
}

nn::Expansion expansion(const py::array& wiring, const py::array& constants,
                        const py::array& values) {
  return {view<const std::int64_t>(wiring), view<const double>(constants),
          view<const double>(values)};
}

// Calls call(view) with floats or quantised rows.
template <class Call>
void with_values(const py::array& values, Call call) {
  holds<float>(values) ? call(view<float>(values)) : call(view<std::uint8_t>(values));
}

void bind_inputs(py::module_& m) {
  m.def(
      "draw",
      [](const Engine& e, py::array rows, py::array weights, std::uint64_t seed, Index parts,
         Index first, Index last, py::array out) {
        without_gil(nn::draw, e.context, span<const std::int64_t>(rows),
                    span<const double>(weights), seed, parts, Range{first, last},
                    view<std::int64_t>(out));
      },
      "engine"_a, "rows"_a, "weights"_a, "seed"_a, "parts"_a, "first"_a, "last"_a, "out"_a);
  m.def(
      "sort_hashes",
      [](const Engine& e, py::array hashes, py::array out) {
        without_gil(nn::sort_hashes, e.context, span<const std::uint64_t>(hashes),
                    span<std::int64_t>(out));
      },
      "engine"_a, "hashes"_a, "out"_a);
  m.def(
      "hash_rows",
      [](const Engine& e, py::array table, py::array out) {
        with_table(table, [&]<class T>(View<const T> values) {
          without_gil(nn::hash_rows<T>, e.kernels, e.context, values, span<std::uint64_t>(out));
        });
      },
      "engine"_a, "table"_a, "out"_a);
  m.def(
      "add_moments",
      [](const Engine& e, py::array table, py::array weights, py::array origin, py::array moments) {
        with_table(table, [&]<class T>(View<const T> values) {
          without_gil(nn::add_moments<T>, e.kernels, e.context, values, span<const double>(weights),
                      span<const double>(origin), view<double>(moments));
        });
      },
      "engine"_a, "table"_a, "weights"_a, "origin"_a, "moments"_a);
  m.def(
      "expand",
      [](const Engine& e, py::array table, py::array wiring, py::array constants, py::array values,
         py::array folds, py::array out) {
        with_table(table, [&]<class T>(View<const T> cells) {
          without_gil(nn::expand<T>, e.context, cells, expansion(wiring, constants, values),
                      span<const std::uint8_t>(folds), view<double>(out));
        });
      },
      "engine"_a, "table"_a, "wiring"_a, "constants"_a, "values"_a, "folds"_a, "out"_a);
  py::class_<nn::Scaler>(m, "Scaler")
      .def(py::init([](py::array centre, py::array gain, py::array low, py::array high,
                       Index columns,
                       std::optional<std::tuple<py::array, py::array, py::array>> features) {
             return nn::Scaler(
                 span<const double>(centre), span<const double>(gain), span<const float>(low),
                 span<const float>(high), columns,
                 features ? std::optional(std::apply(expansion, *features)) : std::nullopt);
           }),
           "centre"_a, "gain"_a, "low"_a, "high"_a, "columns"_a, "features"_a = py::none(),
           py::keep_alive<1, 7>());
  m.def(
      "standardise",
      [](const Engine& e, py::array table, const nn::Scaler& scaler, py::array folds,
         py::array axes, py::array correction, py::array out) {
        const nn::Whitening whitening{view<const float>(axes), view<const float>(correction)};
        with_table(table, [&]<class T>(View<const T> values) {
          with_values(out, [&]<class Out>(View<Out> scaled) {
            without_gil(nn::standardise<T, Out>, e.kernels, e.context, values, scaler,
                        span<const std::uint8_t>(folds), whitening, scaled);
          });
        });
      },
      "engine"_a, "table"_a, "scaler"_a, "folds"_a, "axes"_a, "correction"_a, "out"_a);
}

void bind_forward(py::module_& m) {
  py::class_<nn::Layer>(m, "Layer")
      .def(py::init(
               [](py::array weights, const std::string& kind, py::array gain, py::array offset) {
                 return nn::Layer(view<const float>(weights), activation(kind),
                                  view<const float>(gain), view<const float>(offset));
               }),
           "weights"_a, "activation"_a, "gain"_a, "offset"_a);
  m.def(
      "forward",
      [](const Engine& e, const Arrays& parts, py::array rows,
         const std::vector<const nn::Layer*>& layers, py::array out) {
        without_gil(nn::forward, e.kernels, e.context, features(e.kernels, parts),
                    span<const std::int64_t>(rows), layers, view<float>(out));
      },
      "engine"_a, "features"_a, "rows"_a, "layers"_a, "out"_a);
  m.def(
      "freeze",
      [](const Engine& e, const Arrays& parts, Index first, const nn::Layer& layer, py::array out) {
        with_values(out, [&]<class Out>(View<Out> values) {
          without_gil(nn::freeze<Out>, e.kernels, e.context, features(e.kernels, parts), first,
                      layer, values);
        });
      },
      "engine"_a, "features"_a, "first"_a, "layer"_a, "out"_a);
}

void bind_block(py::module_& m) {
  py::class_<simd::Loss>(m, "Loss").def(py::init([](const std::string& name, float level) {
                                          return simd::Loss{loss_kind(name), level};
                                        }),
                                        "name"_a = "squared_error", "level"_a = 0.5f);
  py::class_<nn::Descent>(m, "Descent")
      .def(py::init<float, float, float, float, float, Index, bool>(), py::kw_only(), "decay"_a,
           "ridge"_a, "beta1"_a, "beta2"_a, "epsilon"_a, "warmup"_a, "adam"_a = true);
  py::class_<nn::BlockSettings>(m, "BlockSettings")
      .def(py::init<float, float, nn::Descent>(), "unit_rate"_a, "output_rate"_a, "descent"_a);
  m.def(
      "train_block",
      [](const Engine& e, const Arrays& parts, py::array targets, float smoothing,
         py::array batches, const nn::BlockSettings& settings, py::array units, py::array output,
         py::array bias, py::array frozen_outputs, float shrinkage, const nn::Layer* frozen_layer,
         Index micro_batches, double share, Index period, std::optional<py::array> memory,
         Index steps, std::function<void(Index)> refill, simd::Loss loss) {
        Context context = e.context;
        if (memory)
          context.add_over_ranks =
              std::bind_front(&SharedSum::add, SharedSum(span<std::uint8_t>(*memory), e.context));
        const nn::Block block{view<float>(units), view<float>(output),
                              view<float>(bias),  view<const float>(frozen_outputs),
                              shrinkage,          frozen_layer ? &frozen_layer->weights : nullptr};
        return without_gil(nn::train_block, e.kernels, context, features(e.kernels, parts),
                           goal(targets, smoothing, loss), view<const std::int64_t>(batches),
                           settings, block, nn::Sharing{micro_batches, share, period},
                           nn::Window{steps, refill});
      },
      "engine"_a, "features"_a, py::kw_only(), "targets"_a, "smoothing"_a, "batches"_a,
      "settings"_a, "units"_a, "output"_a, "bias"_a, "frozen_outputs"_a, "shrinkage"_a,
      "frozen_layer"_a = py::none(), "micro_batches"_a = 1, "share"_a = 1, "period"_a = 0,
      "shared_buffer"_a = py::none(), "steps"_a = 0, "refill"_a = py::none(),
      "loss"_a = simd::Loss{});
  m.def("shared_sum_bytes", &SharedSum::bytes, "ranks"_a, "words"_a);
}

void bind_classic(py::module_& m) {
  m.attr("SLOPE_OFFSET") = nn::kSlopeOffset;
  py::class_<nn::QuickpropSettings>(m, "Quickprop")
      .def(py::init<float, float, float, Index, Index, float>(), py::kw_only(), "rate"_a,
           "growth"_a, "decay"_a, "patience"_a, "max_epochs"_a, "least_change"_a);
  m.def(
      "train_outputs",
      [](const Engine& e, const Arrays& parts, py::array rows, py::array weights, py::array targets,
         const std::string& kind, const nn::QuickpropSettings& quickprop, py::array output) {
        const auto result = without_gil(
            nn::train_outputs, e.kernels, e.context, features(e.kernels, parts),
            patterns(rows, weights, targets), activation(kind), quickprop, view<float>(output));
        return std::tuple(result.epochs, result.solved);
      },
      "engine"_a, "features"_a, py::kw_only(), "rows"_a, "weights"_a, "targets"_a, "activation"_a,
      "quickprop"_a, "output"_a);
  m.def(
      "train_pool",
      [](const Engine& e, const Arrays& parts, py::array rows, py::array weights,
         py::array residuals, const std::string& kind, const nn::QuickpropSettings& quickprop,
         py::array connected, py::array pool, py::array covariances) {
        return without_gil(nn::train_pool, e.kernels, e.context, features(e.kernels, parts),
                           patterns(rows, weights, residuals), activation(kind), quickprop,
                           view<const float>(connected), view<float>(pool),
                           view<float>(covariances));
      },
      "engine"_a, "features"_a, py::kw_only(), "rows"_a, "weights"_a, "residuals"_a, "activation"_a,
      "quickprop"_a, "connected"_a, "pool"_a, "covariances"_a);
}

}  // namespace

void bind_geometry(py::module_&);
void bind_local(py::module_&);
void bind_networks(py::module_&);
void bind_pictures(py::module_&);
void bind_predictor(py::module_&);
void bind_trees(py::module_&);

PYBIND11_MODULE(_core, m) {
  m.attr("PANEL") = simd::kPanel;
  m.attr("INT8_STEP") = simd::kInt8Step;
  m.def("simd_levels", [] {
    std::vector<std::string> names;
    for (const auto* kernels : simd::supported()) names.emplace_back(kernels->name);
    return names;
  });
  m.def("has_fast_int8", [](const std::string& level) { return simd::level(level).fast_int8; });
  py::class_<Engine>(m, "Engine")
      .def(py::init<const std::string&, int, py::object, py::object, bool>(), "simd"_a, "threads"_a,
           "comm"_a = py::none(), "should_stop"_a = py::none(), "sharded"_a = false);
  bind_inputs(m);
  bind_forward(m);
  bind_block(m);
  bind_classic(m);
  bind_networks(m);
  bind_geometry(m);
  bind_local(m);
  bind_pictures(m);
  bind_trees(m);
  bind_predictor(m);
}

}  // namespace hybridcc::bindings
