# The CUDA back end on an emulated GPU: a module for pytest, and a program for the sanitizers.
add_library(emulated_gpu OBJECT ${PROJECT_SOURCE_DIR}/csrc/cuda/gpu.cu)
set_source_files_properties(${PROJECT_SOURCE_DIR}/csrc/cuda/gpu.cu PROPERTIES LANGUAGE CXX)
target_include_directories(emulated_gpu PRIVATE emulator)
target_compile_options(emulated_gpu PRIVATE -Wno-unknown-pragmas -Wno-clobbered -fno-strict-aliasing)

add_executable(test_gpu test_gpu.cpp)
target_include_directories(test_gpu PRIVATE ../cpp)
target_link_libraries(test_gpu PRIVATE emulated_gpu engine)
add_dependencies(tests test_gpu)
add_test(NAME gpu COMMAND test_gpu)

if(SKBUILD)
  pybind11_add_module(emulated_cuda NO_EXTRAS ${PROJECT_SOURCE_DIR}/csrc/bindings/cuda.cpp)
  set_target_properties(emulated_cuda PROPERTIES OUTPUT_NAME _cuda)
  target_compile_options(emulated_cuda PRIVATE -O0)
  target_link_libraries(emulated_cuda PRIVATE emulated_gpu engine)
  add_dependencies(tests emulated_cuda)
endif()
