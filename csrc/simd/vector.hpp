// Vector arithmetic at one instruction set. Only for kernels.cpp.
#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "simd/kernels.hpp"

#define SIMD_INLINE inline __attribute__((always_inline))

namespace hybridcc::simd::SIMD_LEVEL {
namespace {

constexpr int kLanes = SIMD_LANES;
constexpr float kRounder =
    12582912.0f;  // 1.5 · 2^23: adding it leaves a whole number in the low bits.
using Floats = float __attribute__((vector_size(4 * kLanes)));
using Ints = std::int32_t __attribute__((vector_size(4 * kLanes)));
using Words = std::uint32_t __attribute__((vector_size(4 * kLanes)));
using LaneBytes = std::uint8_t __attribute__((vector_size(kLanes)));

template <class Vector = Floats>
SIMD_INLINE Vector load(const void* from) {
  Vector v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

template <class Vector>
SIMD_INLINE void store(void* to, Vector v) {
  __builtin_memcpy(to, &v, sizeof v);
}

// GCC would widen the bytes one at a time.
SIMD_INLINE Ints widen(const std::uint8_t* bytes) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return Ints(_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(bytes)));
#elif SIMD_LANES == 8 && defined(__AVX2__)
  return Ints(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
#else
  return __builtin_convertvector(load<LaneBytes>(bytes), Ints);
#endif
}

// Each lane's low byte. GCC would narrow them one at a time too.
SIMD_INLINE LaneBytes narrow(Ints x) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return LaneBytes(_mm512_maskz_cvtepi32_epi8(0xffff, __m512i(x)));
#elif SIMD_LANES == 8 && defined(__AVX2__)
  const Ints halves = Ints(_mm256_shuffle_epi8(__m256i(x), _mm256_set1_epi32(0x0c080400)));
  const std::int32_t words[] = {halves[0], halves[4]};
  return load<LaneBytes>(words);
#else
  return __builtin_convertvector(x, LaneBytes);
#endif
}

SIMD_INLINE Floats splat(float x) { return x - Floats{}; }

SIMD_INLINE Floats fma(Floats a, Floats b, Floats c) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_fmadd_ps(a, b, c);
#elif SIMD_LANES == 8 && defined(__FMA__)
  return _mm256_fmadd_ps(a, b, c);
#elif SIMD_LANES == 4 && defined(__aarch64__)
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

// sums += the products of four unsigned bytes of a with four signed bytes of b, in each lane.
SIMD_INLINE Ints dot(Ints a, Ints b, Ints sums) {
#if SIMD_LANES == 16 && defined(__AVX512VNNI__)
  // Around the intrinsic, GCC 12 copies each sum to another register and back.
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return sums;
#elif SIMD_LANES == 16 && defined(__AVX512BW__)
  return sums + Ints(_mm512_madd_epi16(_mm512_maddubs_epi16(__m512i(a), __m512i(b)),
                                       _mm512_set1_epi16(1)));
#elif SIMD_LANES == 8 && defined(__AVX2__)
  return sums + Ints(_mm256_madd_epi16(_mm256_maddubs_epi16(__m256i(a), __m256i(b)),
                                       _mm256_set1_epi16(1)));
#else
  for (int k = 0; k < 32; k += 8) sums += (a >> k & 255) * (Ints(Words(b) << (24 - k)) >> 24);
  return sums;
#endif
}

// The first `count` floats, or all lanes if there are more, and then zeros.
SIMD_INLINE Floats load_first(const float* from, Index count) {
  if (count >= kLanes) return load(from);
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_loadu_ps(__mmask16((1u << count) - 1), from);
#elif SIMD_LANES == 8 && defined(__AVX2__)
  return _mm256_maskload_ps(from, __m256i(Ints{0, 1, 2, 3, 4, 5, 6, 7} < int(count)));
#else
  Floats v{};
  for (Index i = 0; i < count; ++i) v[i] = from[i];
  return v;
#endif
}

SIMD_INLINE Floats as_floats(Ints x) { return __builtin_convertvector(x, Floats); }
SIMD_INLINE Floats abs(Floats x) { return Floats(Ints(x) & 0x7fffffff); }

SIMD_INLINE Floats sqrt(Floats x) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_sqrt_ps(0xffff, x);  // The unmasked form trips GCC 12's -Wuninitialized.
#elif SIMD_LANES == 8 && defined(__AVX__)
  return _mm256_sqrt_ps(x);
#elif SIMD_LANES == 4 && defined(__x86_64__)
  return _mm_sqrt_ps(x);
#elif SIMD_LANES == 4 && defined(__aarch64__)
  return vsqrtq_f32(x);
#else
  for (int i = 0; i < kLanes; ++i) x[i] = __builtin_sqrtf(x[i]);
  return x;
#endif
}

// Both return b where a is NaN.
SIMD_INLINE Floats max(Floats a, Floats b) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_max_ps(0xffff, a, b);  // Against a constant, GCC would compare and blend.
#elif SIMD_LANES == 8 && defined(__AVX__)
  return _mm256_max_ps(a, b);
#else
  return a > b ? a : b;
#endif
}

SIMD_INLINE Floats min(Floats a, Floats b) {
#if SIMD_LANES == 16 && defined(__AVX512F__)
  return _mm512_maskz_min_ps(0xffff, a, b);
#elif SIMD_LANES == 8 && defined(__AVX__)
  return _mm256_min_ps(a, b);
#else
  return a < b ? a : b;
#endif
}

SIMD_INLINE Floats clamp(Floats x, float limit) { return min(max(x, splat(-limit)), splat(limit)); }

SIMD_INLINE Ints lane_numbers() {
  Ints numbers{};
  for (int i = 0; i < kLanes; ++i) numbers[i] = i;
  return numbers;
}

// Combines all lanes pairwise, and leaves the result in every lane.
template <class Combine>
SIMD_INLINE Floats across(Floats x, Combine combine) {
#pragma GCC unroll 4
  for (int distance = kLanes / 2; distance > 0; distance /= 2) {
#if defined(__clang__)
    Floats partner{};
    for (int i = 0; i < kLanes; ++i) partner[i] = x[i ^ distance];
#else
    const Floats partner = __builtin_shuffle(x, lane_numbers() ^ distance);
#endif
    x = combine(x, partner);
  }
  return x;
}

// e^x = 2^n · e^r with |r| ≤ ln(2)/2, where six Taylor terms reach float precision.
SIMD_INLINE Floats exp(Floats x) {
  x = clamp(x, 80.0f);
  const Floats n = fma(x, splat(1.44269504f), splat(kRounder)) - kRounder;
  const Floats r = fma(n, splat(-1.42860682e-6f), fma(n, splat(-0.693145752f), x));
  Floats sum = fma(splat(1.0f / 720), r, splat(1.0f / 120));
  sum = fma(sum, r, splat(1.0f / 24));
  sum = fma(sum, r, splat(1.0f / 6));
  sum = fma(sum, r, splat(0.5f));
  sum = fma(sum, r, splat(1.0f));
  sum = fma(sum, r, splat(1.0f));
  return sum * Floats((__builtin_convertvector(n, Ints) + 127) << 23);
}

}  // namespace
}  // namespace hybridcc::simd::SIMD_LEVEL
