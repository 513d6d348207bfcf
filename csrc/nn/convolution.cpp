#include "nn/convolution.hpp"

namespace hybridcc::nn {
namespace {

constexpr Index kWindows = 36;  // At once. Their patches stay in L2.

}  // namespace

// Convolution is a product of the filters with one patch for each pixel. Patches are listed window
// by window, so that pooling compares four rows that follow each other.
struct Convolver::Stage {
  Stage(View<float> start, Shape input, Index filter_side, Index slots, int threads, Index offset)
      : filters(start),
        in(input),
        out{ceil_div(in.height, 2), ceil_div(in.width, 2), start.cols},
        side(filter_side),
        first_sum(offset),
        parameters(start),
        flipped(start.cols, start.rows - 1),
        maps(slots, round_up((in.height + side - 1) * pitch, kPanel) + kPanel),
        map_deltas(threads, maps.cols),
        winners(slots, windows * cols),
        patches(padded(threads * 4 * kWindows, start.rows + 2 * kPanel)),
        sums(threads * 4 * kWindows, cols),
        pooled(threads * kWindows, cols),
        gradient(start.rows, cols) {
    require(start.rows == 1 + side * run && start.cols > 0, "filters do not fit their input");
    for (Index y = 0; y < 2 * out.height; y += 2) {
      for (Index x = 0; x < 2 * out.width; x += 2) {
        // A window that overhangs repeats a pixel. Ties go to the first, so that changes nothing.
        for (Index k = 0; k < 4; ++k) {
          corners.push_back(std::min(y + k / 2, in.height - 1) * pitch +
                            std::min(x + k % 2, in.width - 1) * in.channels);
        }
      }
    }
    for (Index i = 0; i < patches.rows; ++i) patches[i][kPanel - 1] = 1;
    flip();
  }

  // Where a pixel lies in a padded map.
  Index place(Index y, Index x) const {
    return (y + side / 2) * pitch + (x + side / 2) * in.channels;
  }

  template <class Visit>
  void each_chunk(Visit visit) const {
    const Index chunks = ceil_div(windows, kWindows);
    for (Index chunk = 0; chunk < chunks; ++chunk) visit(split(windows, chunk, chunks, 3));
  }

  // A patch starts a panel, and the constant 1 ends the one before.
  simd::Patches patches_of(int thread, float* map, Range chunk) const {
    return {map,
            &corners[4 * chunk.begin],
            4 * chunk.size(),
            side,
            run,
            pitch,
            patches[thread * 4 * kWindows] + kPanel,
            patches.stride};
  }

  simd::Windows windows_of(int thread, Index slot, Range chunk) const {
    return {sums[thread * 4 * kWindows], pooled[thread * kWindows],
            winners[slot] + chunk.begin * cols, chunk.size(), cols};
  }

  void flip() const {
    for (Index panel = 0; panel < flipped.count; ++panel) {
      flipped.transpose(parameters.weights, 1, panel);
    }
  }

  View<float> filters;
  Shape in, out;
  Index side, first_sum;
  Index run = side * in.channels, pitch = (in.width + side - 1) * in.channels;
  Index windows = out.height * out.width, cols = round_up(out.channels, kPanel);
  Parameters parameters;
  Panels flipped;
  Matrix<float> maps, map_deltas;  // Of the input, padded.
  Matrix<std::uint8_t> winners;
  Matrix<float> patches, sums, pooled, gradient;
  std::vector<Index> corners;
};

Convolver::Convolver(const simd::Kernels& kernels, const Convolutions& plan, Index slots,
                     int threads)
    : kernels_(kernels) {
  Shape shape = plan.image;
  require(!plan.filters.empty() && plan.side > 0 && plan.side % 2 == 1 && shape.height > 0 &&
              shape.width > 0 && shape.channels > 0,
          "convolution needs an image, and filters with an odd side");
  Index words = 0;
  for (const View<float>& filters : plan.filters) {
    shape = stages_.emplace_back(filters, shape, plan.side, slots, threads, words).out;
    words += filters.rows * stages_.back().cols;
  }
  sums_ = Matrix<std::int32_t>(threads, words);
}

Convolver::~Convolver() = default;

Index Convolver::features() const { return stages_.back().out.size(); }

double Convolver::flops() const {
  double total = 0;
  for (const Stage& stage : stages_) total += 8.0 * stage.windows * stage.filters.rows * stage.cols;
  return total;
}

void Convolver::forward(int thread, Index slot, const float* image, Jitter jitter,
                        float* features) const {
  const Stage& first = stages_.front();
  const auto [height, width, channels] = first.in;
  for (Index y = 0; y < height; ++y) {
    const float* from =
        image + std::clamp<Index>(y - jitter.down, 0, height - 1) * width * channels;
    float* to = first.maps[slot] + first.place(y, 0);
    for (Index x = 0; x < width; ++x) {
      const Index moved = std::clamp<Index>(x - jitter.right, 0, width - 1);
      const float* pixel = from + (jitter.mirrored ? width - 1 - moved : moved) * channels;
      for (Index c = 0; c < channels; ++c) *to++ = pixel[c];
    }
  }
  for (const Stage& stage : stages_) {
    const Stage* next = &stage == &stages_.back() ? nullptr : &stage + 1;
    const Panels& filters = stage.parameters.weights;
    stage.each_chunk([&](Range chunk) {
      const simd::Windows windows = stage.windows_of(thread, slot, chunk);
      const simd::Patches patches = stage.patches_of(thread, stage.maps[slot], chunk);
      kernels_.cut_patches(patches);
      kernels_.assign({{patches.rows - 1, patches.stride, 1},
                       filters.grid(),
                       patches.count,
                       filters.rows,
                       filters.count},
                      {windows.sums, stage.cols, kPanel});
      kernels_.pool(windows);
      for (Index i = chunk.begin; i < chunk.end; ++i) {
        float* to = next ? next->maps[slot] + next->place(i / stage.out.width, i % stage.out.width)
                         : features + i * filters.cols;
        std::copy_n(windows.values + (i - chunk.begin) * stage.cols, filters.cols, to);
      }
    });
  }
}

void Convolver::backward(int thread, Index slot, const float* deltas) const {
  for (const Stage *stage = &stages_.back(), *next = nullptr;; next = stage--) {
    const bool first = stage == &stages_.front();
    const Panels& filters = stage->parameters.weights;
    if (!first) std::fill_n(stage->map_deltas[thread], stage->map_deltas.cols, 0.0f);
    stage->each_chunk([&](Range chunk) {
      const simd::Windows windows = stage->windows_of(thread, slot, chunk);
      for (Index i = chunk.begin; i < chunk.end; ++i) {
        const Index across = stage->out.width;
        const float* from = next ? next->map_deltas[thread] + next->place(i / across, i % across)
                                 : deltas + i * filters.cols;
        std::copy_n(from, filters.cols, windows.values + (i - chunk.begin) * stage->cols);
      }
      kernels_.unpool(windows);
      const simd::Patches patches = stage->patches_of(thread, stage->maps[slot], chunk);
      kernels_.cut_patches(patches);
      kernels_.add_fixed({{patches.rows - 1, 1, patches.stride},
                          {windows.sums, stage->cols, kPanel},
                          filters.rows,
                          4 * chunk.size(),
                          filters.count},
                         sums_[thread] + stage->first_sum, stage->cols);
      if (first) return;
      kernels_.assign({{windows.sums, stage->cols, 1},
                       stage->flipped.grid(),
                       4 * chunk.size(),
                       filters.cols,
                       stage->flipped.count},
                      {patches.rows, patches.stride, kPanel});
      kernels_.add_patches(stage->patches_of(thread, stage->map_deltas[thread], chunk));
    });
    if (first) return;
  }
}

std::span<std::int32_t> Convolver::collect() const {
  for (Index thread = 1; thread < sums_.rows; ++thread) {
    for (Index i = 0; i < sums_.cols; ++i) sums_[0][i] += std::uint32_t(sums_[thread][i]);
    std::fill_n(sums_[thread], sums_.cols, 0);
  }
  return {sums_[0], std::size_t(sums_.cols)};
}

void Convolver::update(const simd::Step& step) const {
  for (const Stage& stage : stages_) {
    const Panels& filters = stage.parameters.weights;
    for (Index i = 0; i < filters.rows * stage.cols; ++i) {
      stage.gradient.data[i] = float(sums_[0][stage.first_sum + i]) * (1 / simd::kFixedScale);
    }
    for (Index row = 0; row < filters.rows; ++row) {
      stage.parameters.update(kernels_, {kOnes, as_grid(stage.gradient, row), 1, 1, filters.count},
                              step, row, 0);
    }
    stage.flip();
  }
  std::fill_n(sums_[0], sums_.cols, 0);
}

void Convolver::write_back() const {
  for (const Stage& stage : stages_) stage.parameters.weights.copy_to(stage.filters);
}

void convolve(const simd::Kernels& kernels, const Context& context, const Convolutions& plan,
              View<const float> images, View<float> features) {
  const int threads = int(std::clamp<Index>(images.rows, 1, context.threads));
  const Convolver convolver(kernels, plan, threads, threads);
  require(images.cols == plan.image.size() && features.rows == images.rows &&
              features.cols == convolver.features(),
          "the images or the features do not fit the filters");
  Team team(context, convolver.flops() * images.rows, threads);
  team.run([&](int thread) {
    const Range mine = split(images.rows, thread, team.size());
    for (Index i = mine.begin; i < mine.end && team.carry_on(); ++i) {
      convolver.forward(thread, thread, images[i], {}, features[i]);
    }
  });
}

}  // namespace hybridcc::nn
