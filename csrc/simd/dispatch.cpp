#include "simd/dispatch.hpp"

#include <stdexcept>
#include <string>

namespace hybridcc::simd {

// clang-format off
namespace baseline { extern const Kernels kernels; }
namespace avx2 { extern const Kernels kernels; }
namespace avx512 { extern const Kernels kernels; }
namespace avx512vnni { extern const Kernels kernels; }
namespace neon { extern const Kernels kernels; }
// clang-format on

const std::vector<const Kernels*>& supported() {
  static const std::vector<const Kernels*> levels = [] {
#if defined(__aarch64__)
    std::vector found{&neon::kernels};
#else
    std::vector found{&baseline::kernels};
#endif
#if defined(__x86_64__)
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
      found.push_back(&avx2::kernels);
      if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw")) {
        found.push_back(&avx512::kernels);
        if (__builtin_cpu_supports("avx512vnni")) found.push_back(&avx512vnni::kernels);
      }
    }
#endif
    return found;
  }();
  return levels;
}

const Kernels& level(std::string_view name) {
  for (const Kernels* kernels : supported()) {
    if (name == kernels->name) return *kernels;
  }
  throw std::invalid_argument("this processor has no SIMD level " + std::string(name));
}

}  // namespace hybridcc::simd
