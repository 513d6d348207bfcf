#include "pictures/picture.hpp"

#include <cmath>

namespace hybridcc::pictures {

// A spare row and column let the last corners be interpolated like any other.
Picture::Picture(View<const float> pixels) : sums_(pixels.rows + 2, pixels.cols + 2) {
  require(pixels.rows > 0 && pixels.cols > 0, "a picture needs pixels");
  for (Index i = 0; i < pixels.rows; ++i) {
    double run = 0;
    for (Index j = 0; j < pixels.cols; ++j)
      sums_[i + 1][j + 1] = sums_[i][j + 1] + (run += pixels[i][j]);
  }
}

void Picture::sample(Point first, Point step, View<float> out) const {
  require(std::abs(first) < 1e9f && std::abs(step) < 1e9f, "a sample lies nowhere");
  const double width = double(sums_.cols - 2), height = double(sums_.rows - 2);
  const double side = std::clamp<double>(std::abs(step), 1, std::min(width, height));
  const double share = 1 / (side * side);
  for (Index i = 0; i < out.rows; ++i) {
    for (Index j = 0; j < out.cols; ++j) {
      const double x = first.real() + step.real() * double(j) - step.imag() * double(i);
      const double y = first.imag() + step.imag() * double(j) + step.real() * double(i);
      const double left = std::clamp(x - side / 2, 0.0, width - side), right = left + side;
      const double top = std::clamp(y - side / 2, 0.0, height - side);
      const Index a = Index(left), b = Index(right);
      const double part_a = left - double(a), part_b = right - double(b);
      const auto across = [&](const double* row) {
        return row[b] + part_b * (row[b + 1] - row[b]) - row[a] - part_a * (row[a + 1] - row[a]);
      };
      const auto above = [&](double edge) {
        const Index row = Index(edge);
        const double upper = across(sums_[row]);
        return upper + (edge - double(row)) * (across(sums_[row + 1]) - upper);
      };
      const float mean = float(std::abs(above(top + side) - above(top)) * share);
      out[i][j] = x >= 0 && x <= width && y >= 0 && y <= height ? mean : -mean;
    }
  }
}

}  // namespace hybridcc::pictures
