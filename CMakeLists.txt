cmake_minimum_required(VERSION 3.26)
project(hybridcc LANGUAGES CXX)

option(HYBRIDCC_TESTS "Build the C++ tests" OFF)
option(HYBRIDCC_SANITIZE "Build with ASan and UBSan" OFF)
option(HYBRIDCC_WERROR "Treat warnings as errors" OFF)
set(HYBRIDCC_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO if nvcc is found")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
find_package(OpenMP REQUIRED)

# Left to itself, the compiler may fuse a*b+c in one tile shape and not in another, and the
# result would then depend on how the work was split. The kernels fuse by hand instead.
set(options -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wshadow)
if(HYBRIDCC_WERROR)
  list(APPEND options -Werror)
  add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings>")
endif()
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${options}>")
if(HYBRIDCC_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -g1)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(csrc)

# Compiles the one kernel source into the namespace hybridcc::simd::<level>.
function(add_kernels level lanes)
  add_library(kernels_${level} OBJECT ${PROJECT_SOURCE_DIR}/csrc/simd/kernels.cpp)
  target_compile_definitions(kernels_${level} PRIVATE SIMD_LEVEL=${level} SIMD_LANES=${lanes})
  target_compile_options(kernels_${level} PRIVATE -fopenmp-simd ${ARGN})
endfunction()

if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(levels baseline avx2 avx512 avx512vnni)
  add_kernels(baseline 4)
  add_kernels(avx2 8 -mavx2 -mfma)
  set(avx512 -mavx512f -mavx512bw -mfma -mprefer-vector-width=512)
  add_kernels(avx512 16 ${avx512})
  add_kernels(avx512vnni 16 ${avx512} -mavx512vnni)
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
  set(levels neon)
  add_kernels(neon 4)
else()
  set(levels baseline)
  add_kernels(baseline 4)
endif()

add_library(engine STATIC
  csrc/base/contention.cpp
  csrc/base/shared_sum.cpp
  csrc/base/team.cpp
  csrc/simd/dispatch.cpp
  csrc/geometry/cloud.cpp
  csrc/geometry/locate.cpp
  csrc/geometry/occupancy.cpp
  csrc/geometry/render.cpp
  csrc/geometry/resample.cpp
  csrc/geometry/spline.cpp
  csrc/nn/attribute.cpp
  csrc/nn/averaging.cpp
  csrc/nn/backprop.cpp
  csrc/nn/binarise.cpp
  csrc/nn/block.cpp
  csrc/nn/int8_layer.cpp
  csrc/nn/classic.cpp
  csrc/nn/convolution.cpp
  csrc/nn/draw.cpp
  csrc/nn/expand.cpp
  csrc/nn/forward.cpp
  csrc/nn/hopfield.cpp
  csrc/nn/inputs.cpp
  csrc/nn/local.cpp
  csrc/nn/radial.cpp
  csrc/nn/scaler.cpp
  csrc/pictures/lbp.cpp
  csrc/pictures/picture.cpp
  csrc/trees/boost.cpp
  csrc/trees/forest.cpp
  csrc/trees/shapley.cpp)
foreach(level IN LISTS levels)
  target_sources(engine PRIVATE $<TARGET_OBJECTS:kernels_${level}>)
endforeach()
target_link_libraries(engine PUBLIC OpenMP::OpenMP_CXX)
target_precompile_headers(engine PRIVATE <cmath> <numeric> <optional> csrc/base/team.hpp)

if(SKBUILD)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_core NO_EXTRAS
    csrc/bindings/module.cpp csrc/bindings/networks.cpp csrc/bindings/geometry.cpp
    csrc/bindings/local.cpp csrc/bindings/pictures.cpp csrc/bindings/predictor.cpp
    csrc/bindings/trees.cpp)
  target_link_libraries(_core PRIVATE engine)
  # pybind11's headers take longer than the bindings, which have no loop worth optimising.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(_core PRIVATE -O1)
  install(TARGETS _core DESTINATION hybridcc)
  include(csrc/cuda/module.cmake)
endif()

if(HYBRIDCC_TESTS)
  enable_testing()
  # Beside the Python module, the tests share its engine, and are built only on request.
  add_custom_target(tests)
  if(SKBUILD)
    set(optional EXCLUDE_FROM_ALL)
  endif()
  add_subdirectory(tests/cpp ${optional})
  add_subdirectory(tests/cuda ${optional})
endif()
