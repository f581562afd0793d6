# Builds small graphs and runs them; the benchmarks use it too.
add_library(stillframe_test_support STATIC support/test_graph.cc)
target_include_directories(stillframe_test_support PUBLIC .)
target_link_libraries(stillframe_test_support PUBLIC stillframe_codegen)

foreach(layer runtime codegen)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc)
  add_executable(stillframe_${layer}_tests ${sources})
  target_link_libraries(stillframe_${layer}_tests PRIVATE GTest::gmock GTest::gtest_main)
endforeach()
target_link_libraries(stillframe_runtime_tests PRIVATE stillframe_runtime)
target_link_libraries(stillframe_codegen_tests PRIVATE stillframe_test_support)

find_program(HEXAGON_EMULATOR qemu-hexagon REQUIRED)
target_compile_definitions(stillframe_runtime_tests PRIVATE SF_EMULATOR="${HEXAGON_EMULATOR}")
