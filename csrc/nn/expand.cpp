#include "nn/expand.hpp"

#include <vector>

namespace hybridcc::nn {
namespace {

constexpr double kFlopsAnInput = 100;  // What a product does in the time that an input takes here.

struct Input {
  std::int64_t kind, source, partner, start;
  double slope, low, high, fill;

  template <class T>
  double of(const T* cells, const double* values) const {
    const double v = slope == 0 ? cells[source] : cells[source] - slope * cells[partner];
    if (v != v) return fill;
    if (kind == Expansion::ramp) return std::min(std::max(v, low), high);
    if (kind == Expansion::indicator) return (low <= v) & (v <= high);
    return 0 <= v && v <= high ? values[start + Index(v)] : fill;
  }
};

std::vector<Input> checked_inputs(const Expansion& e, Index columns) {
  require(e.wiring.cols == 4 && e.constants.cols == 4 && e.wiring.rows == e.constants.rows,
          "the wiring does not fit the constants");
  std::vector<Input> inputs;
  for (Index j = 0; j < e.wiring.rows; ++j) {
    const std::int64_t* w = e.wiring[j];
    const double* c = e.constants[j];
    const Input& in = inputs.emplace_back(Input{w[0], w[1], w[2], w[3], c[0], c[1], c[2], c[3]});
    require(std::min(in.source, in.partner) >= 0 && std::max(in.source, in.partner) < columns,
            "an input reads a column that the table lacks");
    require(in.kind == Expansion::ramp || in.kind == Expansion::indicator ||
                (in.start >= 0 && double(in.start) + in.high < double(e.values.cols)),
            "a lookup lies outside the values");
  }
  return inputs;
}

// Most inputs of a wide table are its first columns, in order. These need no branches.
struct WholeColumns {
  explicit WholeColumns(std::span<const Input> inputs) {
    for (const Input& in : inputs) {
      if (in.kind != Expansion::ramp || in.slope != 0 || in.source != count()) break;
      low.push_back(in.low), high.push_back(in.high), fill.push_back(in.fill);
    }
  }

  Index count() const { return std::ssize(fill); }

  template <class T>
  void copy(const T* cells, double* out) const {
    const double *lows = low.data(), *highs = high.data(), *fills = fill.data();
    const Index columns = count();
#pragma omp simd
    for (Index j = 0; j < columns; ++j) {
      const double v = cells[j], least = lows[j], most = highs[j], gap = fills[j];
      const double raised = v < least ? least : v, kept = most < raised ? most : raised;
      out[j] = v != v ? gap : kept;
    }
  }

  std::vector<double> low, high, fill;
};

}  // namespace

template <class T>
void expand(const Context& context, View<const T> table, const Expansion& expansion,
            std::span<const std::uint8_t> folds, View<double> out) {
  const std::vector<Input> inputs = checked_inputs(expansion, table.cols);
  require(out.rows == table.rows && out.cols == std::ssize(inputs) && expansion.values.rows > 0 &&
              (folds.empty() || std::ssize(folds) == table.rows),
          "the output or the folds do not fit the table");
  for (const auto fold : folds) require(fold < expansion.values.rows, "fold out of range");
  const WholeColumns whole(inputs);
  Team team(context, kFlopsAnInput * out.rows * out.cols);
  team.run([&](int thread) {
    const Range rows = split(table.rows, thread, team.size());
    for (Index row = rows.begin; row < rows.end; ++row) {
      const double* values = expansion.values[folds.empty() ? 0 : folds[row]];
      whole.copy(table[row], out[row]);
      for (Index j = whole.count(); j < out.cols; ++j)
        out[row][j] = inputs[j].of(table[row], values);
    }
  });
}

template void expand(const Context&, View<const float>, const Expansion&,
                     std::span<const std::uint8_t>, View<double>);
template void expand(const Context&, View<const double>, const Expansion&,
                     std::span<const std::uint8_t>, View<double>);

}  // namespace hybridcc::nn
