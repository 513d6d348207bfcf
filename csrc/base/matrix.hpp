// Row-major matrices: borrowed views, and owned storage aligned to cache lines.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <memory>
#include <new>
#include <stdexcept>

namespace hybridcc {

using Index = std::ptrdiff_t;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

template <class T>
struct View {
  T* data = nullptr;
  Index rows = 0, cols = 0, stride = 0;

  T* operator[](Index row) const { return data + row * stride; }
  template <std::same_as<const T> Fixed>
  operator View<Fixed>() const {
    return {data, rows, cols, stride};
  }
};

// Starts as zeros. Rows are `stride` apart, which defaults to the number of columns.
template <class T>
class Matrix : public View<T> {
 public:
  Matrix(Index height, Index width, Index pitch = 0)
      : View<T>{nullptr, height, width, std::max(pitch, width)},
        storage_(new (kLine) T[height * this->stride]()) {
    this->data = storage_.get();
  }

  void clear() { std::fill_n(this->data, this->rows * this->stride, T{}); }

 private:
  static constexpr std::align_val_t kLine{64};
  struct Release {
    void operator()(T* memory) const { ::operator delete[](memory, kLine); }
  };
  std::unique_ptr<T[], Release> storage_;
};

}  // namespace hybridcc
