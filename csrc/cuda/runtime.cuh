// Owners of CUDA's memory, streams and graphs, which turn its error codes into exceptions.
#pragma once

#include <cuda_runtime.h>

#include <mutex>

#include "cuda/gpu.hpp"

namespace hybridcc::cuda {

inline void check(cudaError_t code, const std::string& doing) {
  if (code == cudaSuccess) return;
  static_cast<void>(cudaGetLastError());  // Or the next launch would report it again.
  throw Error("CUDA failed while " + doing + ": " + cudaGetErrorString(code));
}

template <auto release>
struct Releaser {
  template <class Handle>
  void operator()(Handle handle) const {
    static_cast<void>(release(handle));
  }
};

template <class Handle, auto release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<release>>;

class Stream {
 public:
  explicit Stream(int gpu) : gpu_(gpu) {
    select();
    cudaStream_t made;
    check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking), "making a stream");
    stream_.reset(made);
  }

  // Each thread has a current GPU of its own.
  void select() const { check(cudaSetDevice(gpu_), "choosing the GPU"); }
  void finish() const { check(cudaStreamSynchronize(get()), "running a kernel"); }
  cudaStream_t get() const { return stream_.get(); }

  template <int SharedBytes = 0, class... Parameters, class... Arguments>
  void launch(void (*kernel)(Parameters...), dim3 blocks, unsigned threads,
              Arguments... arguments) const {
    cudaLaunchConfig_t config{};
    config.gridDim = blocks, config.blockDim = dim3(threads), config.stream = get();
    if constexpr (SharedBytes > 0) {
      config.dynamicSmemBytes = SharedBytes;
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SharedBytes),
            "asking for shared memory");
    }
    check(cudaLaunchKernelEx(&config, kernel, arguments...), "starting a kernel");
  }

 private:
  int gpu_;
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
};

// The kernels that `record` launches, ready to be replayed at the cost of one launch.
class Graph {
 public:
  template <class Record>
  Graph(const Stream& stream, Record record) : stream_(stream) {
    check(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeThreadLocal),
          "starting a graph");
    std::exception_ptr failure;
    try {
      record();
    } catch (...) {
      failure = std::current_exception();
    }
    cudaGraph_t recorded = nullptr;
    const cudaError_t ended = cudaStreamEndCapture(stream.get(), &recorded);
    const Owned<cudaGraph_t, cudaGraphDestroy> graph(recorded);
    if (failure) std::rethrow_exception(failure);
    check(ended, "recording a graph");
    cudaGraphExec_t made;
    check(cudaGraphInstantiate(&made, graph.get(), 0), "preparing a graph");
    graph_.reset(made);
  }

  void replay() const { check(cudaGraphLaunch(graph_.get(), stream_.get()), "starting a graph"); }

 private:
  const Stream& stream_;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> graph_;
};

// Memory on the GPU. It starts as zeros, or as a copy.
template <class T>
class Buffer {
 public:
  Buffer(const Stream& stream, Index count) {
    const std::size_t bytes = std::max<Index>(count, 1) * sizeof(T);
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes), "taking " + std::to_string((bytes >> 20) + 1) +
                                          " MiB more of the GPU's memory (fewer rows, a lower "
                                          "max_units or sharded data need less)");
    memory_.reset(memory);
    check(cudaMemsetAsync(memory, 0, bytes, stream.get()), "clearing memory");
  }

  Buffer(const Stream& stream, std::span<const T> values) : Buffer(stream, std::ssize(values)) {
    write(stream, values);
  }

  T* get() const { return static_cast<T*>(memory_.get()); }

  void write(const Stream& stream, std::span<const T> values) const {
    copy(stream, get(), values.data(), values.size_bytes(), cudaMemcpyHostToDevice);
  }

  void read(const Stream& stream, std::span<T> values) const {
    copy(stream, values.data(), get(), values.size_bytes(), cudaMemcpyDeviceToHost);
  }

 private:
  static void copy(const Stream& stream, void* to, const void* from, std::size_t bytes,
                   cudaMemcpyKind kind) {
    if (bytes == 0) return;
    check(cudaMemcpyAsync(to, from, bytes, kind, stream.get()), "copying");
    stream.finish();
  }

  Owned<void*, cudaFree> memory_;
};

// Page-locked memory, which a GPU reads several times as fast as any other. Locking pages is slow,
// so a process keeps one such area, and its users take turns.
class Dock {
 public:
  static constexpr Index kValues = 1 << 22;  // In each of two bays.

  Dock() : turn_(mutex_) {
    if (!memory_) {
      check(cudaHostAlloc(&memory_, 2 * kValues * sizeof(float), cudaHostAllocPortable),
            "locking memory for an upload");
    }
  }

  float* bay(Index number) const { return static_cast<float*>(memory_) + number % 2 * kValues; }

 private:
  static inline std::mutex mutex_;
  static inline void* memory_ = nullptr;
  const std::lock_guard<std::mutex> turn_;
};

template <class T>
std::span<T> elements(View<T> matrix) {
  return {matrix.data, std::size_t(matrix.rows * matrix.stride)};
}

}  // namespace hybridcc::cuda
