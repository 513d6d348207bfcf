# The AVX-512 tile shapes in plain code, so that they are tested on any processor.
add_kernels(wide 16 -Wno-psabi -O1)

foreach(name int8 geometry kernels networks pictures predicting team training trees)
  add_executable(test_${name} test_${name}.cpp $<TARGET_OBJECTS:kernels_wide>)
  target_link_libraries(test_${name} PRIVATE engine)
  add_dependencies(tests test_${name})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()
