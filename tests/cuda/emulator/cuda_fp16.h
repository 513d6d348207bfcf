// Half precision, as the compiler has it.
#pragma once

#include <cuda_runtime.h>

#if defined(__aarch64__)
using __half = __fp16;
#else
using __half = _Float16;
#endif

inline __half __float2half(float x) { return __half(x); }
inline float __half2float(__half x) { return float(x); }
