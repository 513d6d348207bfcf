# The CUDA back end on an emulated GPU: a module for pytest, and a program for the sanitizers.
add_library(emulated_gpu OBJECT ${PROJECT_SOURCE_DIR}/csrc/cuda/gpu.cu)
set_source_files_properties(${PROJECT_SOURCE_DIR}/csrc/cuda/gpu.cu PROPERTIES LANGUAGE CXX)
target_include_directories(emulated_gpu PRIVATE emulator)
target_compile_options(emulated_gpu PRIVATE -Wno-unknown-pragmas -Wno-clobbered -fno-strict-aliasing)

add_executable(test_gpu test_gpu.cpp)
target_include_directories(test_gpu PRIVATE ../cpp)
target_link_libraries(test_gpu PRIVATE emulated_gpu engine)
add_test(NAME gpu COMMAND test_gpu)

if(NOT HYBRIDCC_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_cuda NO_EXTRAS ${PROJECT_SOURCE_DIR}/csrc/bindings/cuda.cpp)
  target_link_libraries(_cuda PRIVATE emulated_gpu engine)
endif()
