# The CUDA back end on an emulated card: a module for pytest, and a program for the sanitizers.
add_library(emulated_card OBJECT ${PROJECT_SOURCE_DIR}/csrc/cuda/card.cu)
set_source_files_properties(${PROJECT_SOURCE_DIR}/csrc/cuda/card.cu PROPERTIES LANGUAGE CXX)
target_include_directories(emulated_card PRIVATE emulator)
target_compile_options(emulated_card PRIVATE -Wno-unknown-pragmas -Wno-clobbered -fno-strict-aliasing)

add_executable(test_card test_card.cpp)
target_include_directories(test_card PRIVATE ../cpp)
target_link_libraries(test_card PRIVATE emulated_card engine)
add_test(NAME card COMMAND test_card)

if(NOT HYBRIDCC_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(pybind11 CONFIG REQUIRED)
  pybind11_add_module(_cuda NO_EXTRAS ${PROJECT_SOURCE_DIR}/csrc/bindings/cuda.cpp)
  target_link_libraries(_cuda PRIVATE emulated_card)
endif()
