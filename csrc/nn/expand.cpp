#include "nn/expand.hpp"

namespace hybridcc::nn {
namespace {

constexpr double kFlopsAnInput = 50;  // What a product does in the time that an input takes here.

double clipped(double v, double low, double high) {
  const double raised = v < low ? low : v;
  return high < raised ? high : raised;
}

template <class T>
double value_of(const Input& in, const T* cells, const double* values) {
  const double v =
      in.slope == 0 ? cells[in.source] : cells[in.source] - in.slope * cells[in.partner];
  if (v != v) return in.fill;
  if (in.kind == Expansion::ramp) return clipped(v, in.low, in.high);
  if (in.kind == Expansion::indicator) return (in.low <= v) & (v <= in.high);
  return 0 <= v && v <= in.high ? values[in.start + Index(v)] : in.fill;
}

}  // namespace

std::vector<Input> checked_inputs(const Expansion& e, Index columns) {
  require(e.wiring.cols == 4 && e.constants.cols == 4 && e.wiring.rows == e.constants.rows &&
              e.values.rows > 0,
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

Runs::Runs(std::span<const Input> inputs) : inputs_(inputs.begin(), inputs.end()) {
  for (Index j = 0; j < size(); ++j) {
    const Input& in = inputs[j];
    low_.push_back(in.low), high_.push_back(in.high), fill_.push_back(in.fill);
    if (runs_.empty() || !extend(runs_.back(), in)) runs_.push_back({j, 1, 0});
  }
}

bool Runs::extend(Run& run, const Input& next) const {
  const Input& last = inputs_[run.first + run.count - 1];
  const Index advance = next.source - last.source;
  const bool alike = next.kind == last.kind && next.slope == 0 && last.slope == 0;
  const bool in_step =
      (run.count == 1 || advance == run.advance) &&
      (advance == 0 ? next.kind == Expansion::ramp || next.kind == Expansion::indicator
                    : advance == 1 && next.kind == Expansion::ramp);
  if (alike && in_step) ++run.count, run.advance = advance;
  return alike && in_step;
}

template <class T>
void Runs::write(const T* cells, const double* values, double* out) const {
  for (const auto [first, count, advance] : runs_) {
    const Input& in = inputs_[first];
    const double *low = &low_[first], *high = &high_[first], *fill = &fill_[first];
    const double v = cells[in.source];
    double* to = out + first;
    if (count == 1) {
      *to = value_of(in, cells, values);
    } else if (advance) {
#pragma omp simd
      for (Index j = 0; j < count; ++j) {
        const double own = cells[in.source + j], kept = clipped(own, low[j], high[j]);
        const double gap = fill[j];
        to[j] = own != own ? gap : kept;
      }
    } else if (v != v) {
      std::copy_n(fill, count, to);
    } else if (in.kind == Expansion::ramp) {
#pragma omp simd
      for (Index j = 0; j < count; ++j) to[j] = clipped(v, low[j], high[j]);
    } else {
#pragma omp simd
      for (Index j = 0; j < count; ++j) to[j] = ((low[j] <= v) & (v <= high[j])) ? 1.0 : 0.0;
    }
  }
}

template void Runs::write(const float*, const double*, double*) const;
template void Runs::write(const double*, const double*, double*) const;

void check_folds(std::span<const std::uint8_t> folds, Index rows, Index count) {
  require(folds.empty() || std::ssize(folds) == rows, "the folds do not fit the table");
  for (const auto fold : folds) require(fold < count, "fold out of range");
}

template <class T>
void expand(const Context& context, View<const T> table, const Expansion& expansion,
            std::span<const std::uint8_t> folds, View<double> out) {
  const std::vector<Input> inputs = checked_inputs(expansion, table.cols);
  require(out.rows == table.rows && out.cols == std::ssize(inputs),
          "the output does not fit the table");
  check_folds(folds, table.rows, expansion.values.rows);
  const Runs runs(inputs);
  Team team(context, kFlopsAnInput * out.rows * out.cols);
  team.run([&](int thread) {
    const Range rows = split(table.rows, thread, team.size());
    for (Index row = rows.begin; row < rows.end; ++row)
      runs.write(table[row], expansion.values[folds.empty() ? 0 : folds[row]], out[row]);
  });
}

template void expand(const Context&, View<const float>, const Expansion&,
                     std::span<const std::uint8_t>, View<double>);
template void expand(const Context&, View<const double>, const Expansion&,
                     std::span<const std::uint8_t>, View<double>);

}  // namespace hybridcc::nn
