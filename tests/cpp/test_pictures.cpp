// Sampling and scanning stay within their arrays, which the sanitisers check.
#include "pictures/lbp.hpp"
#include "pictures/picture.hpp"
#include "support.hpp"

using namespace hybridcc;
using namespace hybridcc::pictures;

int main() {
  for (const Index side : {1, 2, 37}) {
    Matrix<float> pixels(side, side + 3), out(9, 11);
    std::fill(pixels.data, pixels[side], 7.0f);
    for (const Point step : {Point(0.01f), Point(-1, 1), Point(2.7f, 5), Point(1e6f)}) {
      Picture(pixels).sample({0.5f, 0.5f}, step, out);
      CHECK(out[0][0] > 0);
      for (const float value : std::span(out.data, 99)) CHECK(test::near(std::abs(value), 7, 1e-4));
    }
  }

  // Only the pattern of a bright middle passes.
  const LbpCascade cascade(6, {{{{{0, 0, 2, 2}, {1}, {1, -1}}}, 0}});
  Matrix<float> pixels(8, 10);
  Matrix<std::uint8_t> passed(2, 3);
  pixels[4][6] = pixels[5][7] = 9;
  cascade.scan(pixels, 2, passed);
  CHECK(passed[1][2] == 1 && std::count(passed.data, passed[2], 0) == 5);
}
