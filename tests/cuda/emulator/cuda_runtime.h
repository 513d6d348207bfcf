// As much of CUDA as csrc/cuda uses, on the CPU. It tests the kernels' logic, and nothing of a
// GPU.
//
// Blocks run one after another. Each thread is a fiber that runs until it must wait at a barrier,
// so a missing barrier gives a wrong result every time.
#pragma once

#include <ucontext.h>

#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <new>
#include <vector>

#define __global__
#define __device__
#define __host__
#define __shared__ thread_local  // Which is static too, but may also be extern.
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
#define CUDART_VERSION 13000

struct dim3 {
  dim3(unsigned first = 1, unsigned second = 1) : x(first), y(second) {}
  unsigned x, y;
};
struct alignas(16) uint4 {
  unsigned x, y, z, w;
};
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
struct alignas(16) float4 {
  float x, y, z, w;
};
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }
inline dim3 threadIdx, blockIdx, gridDim;

// What the kernels call their dynamic shared memory. This is all that Turing has.
namespace hybridcc::cuda {
alignas(128) inline thread_local unsigned char block_memory[1 << 16];
}

namespace emulator {

inline void expect(bool rule_is_kept) {
  if (!rule_is_kept) std::abort();
}

struct Fiber {
  ucontext_t context;
  int waits_with = 0;  // The size of the group at whose barrier it is; −1 once it has ended.
  char stack[1 << 17];
};
inline Fiber fibers[256];
inline ucontext_t scheduler;
inline std::function<void()> kernel;

inline void wait(int group) {
  fibers[threadIdx.x].waits_with = group;
  swapcontext(&fibers[threadIdx.x].context, &scheduler);
}

// Runs each warp as far as it can go alone, and then lets all pass the block's barrier.
inline void run_block(unsigned threads) {
  for (unsigned i = 0; i < threads; ++i) {
    Fiber& fiber = fibers[i];
    getcontext(&fiber.context);
    fiber.context.uc_stack = {fiber.stack, 0, sizeof fiber.stack};
    fiber.context.uc_link = &scheduler;
    makecontext(&fiber.context, [] { kernel(), fibers[threadIdx.x].waits_with = -1; }, 0);
  }
  do {
    for (unsigned first = 0; first < threads; first += 32) {
      do {
        for (threadIdx.x = first; threadIdx.x < std::min(first + 32, threads); ++threadIdx.x) {
          swapcontext(&scheduler, &fibers[threadIdx.x].context);
          expect(fibers[threadIdx.x].waits_with == fibers[first].waits_with);
        }
      } while (fibers[first].waits_with == 32);
      expect(fibers[first].waits_with == fibers[0].waits_with);
    }
  } while (fibers[0].waits_with > 0);
}

using Launches = std::vector<std::function<void()>>;
struct Stream {
  Launches* recording = nullptr;
};

}  // namespace emulator

inline void __syncthreads() { emulator::wait(1024); }
inline void __syncwarp() { emulator::wait(32); }
inline void __threadfence() {}
inline float4 __ldcg(const float4* from) { return *from; }
inline unsigned atomicInc(unsigned* counter, unsigned limit) {
  const unsigned old = *counter;
  *counter = old >= limit ? 0 : old + 1;
  return old;
}

enum cudaError_t { cudaSuccess, cudaErrorMemoryAllocation, cudaErrorNoDevice };
enum cudaMemcpyKind { cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost };
enum {
  cudaHostAllocPortable,
  cudaStreamNonBlocking,
  cudaStreamCaptureModeThreadLocal,
  cudaFuncAttributeMaxDynamicSharedMemorySize
};
using cudaStream_t = emulator::Stream*;
using cudaGraph_t = emulator::Launches*;
using cudaGraphExec_t = emulator::Launches*;
struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  std::size_t dynamicSmemBytes;
  cudaStream_t stream;
};
struct cudaDeviceProp {
  const char* name = "emulated GPU";
  struct {
    char bytes[16] = {};
  } uuid;
  int multiProcessorCount = 8;
  std::size_t totalGlobalMem = 1 << 26;
};

inline cudaError_t cudaGetLastError() { return cudaSuccess; }
inline const char* cudaGetErrorString(cudaError_t) { return "out of memory"; }
inline cudaError_t cudaDriverGetVersion(int* version) {
  return *version = CUDART_VERSION, cudaSuccess;
}
inline cudaError_t cudaGetDeviceCount(int* count) { return *count = 1, cudaSuccess; }
inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int) { return cudaSuccess; }
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }

inline cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  if (bytes > cudaDeviceProp{}.totalGlobalMem) return cudaErrorMemoryAllocation;
  return *memory = std::malloc(bytes), cudaSuccess;
}
inline cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, int) {
  return cudaMalloc(memory, bytes);
}
inline cudaError_t cudaFree(void* memory) { return std::free(memory), cudaSuccess; }
inline cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t bytes, cudaStream_t stream) {
  emulator::expect(!stream->recording);
  return std::memset(to, byte, bytes), cudaSuccess;
}
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind,
                                   cudaStream_t) {
  return std::memcpy(to, from, bytes), cudaSuccess;
}

inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* made, int) {
  return *made = new emulator::Stream, cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return emulator::expect(!stream->recording), cudaSuccess;
}

inline cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int) {
  return stream->recording = new emulator::Launches, cudaSuccess;
}
inline cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return *graph = stream->recording, stream->recording = nullptr, cudaSuccess;
}
inline cudaError_t cudaGraphInstantiate(cudaGraphExec_t* made, cudaGraph_t graph, int) {
  return *made = new emulator::Launches(*graph), cudaSuccess;
}
inline cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return delete graph, cudaSuccess; }
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) { return delete graph, cudaSuccess; }
inline cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  for (const auto& launch : *graph) launch();
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel, int, int bytes) {
  return emulator::expect(bytes <= int(sizeof hybridcc::cuda::block_memory)), cudaSuccess;
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments... arguments) {
  const dim3 grid = config->gridDim, block = config->blockDim;
  emulator::expect(grid.x > 0 && grid.y > 0 && grid.y < 65536 && block.x <= 256);
  const auto launch = [=] {
    emulator::kernel = [=] { kernel(Parameters(arguments)...); };
    gridDim = grid;
    for (blockIdx.y = 0; blockIdx.y < grid.y; ++blockIdx.y) {
      for (blockIdx.x = 0; blockIdx.x < grid.x; ++blockIdx.x) emulator::run_block(block.x);
    }
  };
  config->stream->recording ? config->stream->recording->push_back(launch) : launch();
  return cudaSuccess;
}
