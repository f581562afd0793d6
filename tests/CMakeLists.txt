# Builds small graphs and runs them; the benchmarks use it too.
add_library(stillframe_test_support STATIC support/test_graph.cc)
target_include_directories(stillframe_test_support PUBLIC .)
target_link_libraries(stillframe_test_support PUBLIC stillframe_codegen)

foreach(layer runtime codegen)
  file(GLOB sources CONFIGURE_DEPENDS ${layer}/*.cc)
  add_executable(stillframe_${layer}_tests ${sources})
  stillframe_compile_together(stillframe_${layer}_tests ${sources})
  # Optimising the tests themselves would take far longer than running them.
  target_compile_options(stillframe_${layer}_tests PRIVATE -O0)
  target_link_libraries(stillframe_${layer}_tests PRIVATE GTest::gmock GTest::gtest_main)
endforeach()
# The policy of tiering needs no Python, and is tested here with a clock that the tests move.
add_executable(stillframe_tiering_tests tiering/comparison_test.cc
  ../frame_eval/tiering/budget.cc ../frame_eval/tiering/comparison.cc)
target_include_directories(stillframe_tiering_tests PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(stillframe_tiering_tests PRIVATE -O0)
target_link_libraries(stillframe_tiering_tests PRIVATE GTest::gtest_main)
target_link_libraries(stillframe_runtime_tests PRIVATE stillframe_runtime)
target_link_libraries(stillframe_codegen_tests PRIVATE stillframe_test_support)
target_compile_definitions(stillframe_codegen_tests PRIVATE SF_TEXT_TESTS="${CMAKE_CURRENT_LIST_DIR}/ir")

find_program(HEXAGON_EMULATOR qemu-hexagon REQUIRED)
target_compile_definitions(stillframe_runtime_tests PRIVATE SF_EMULATOR="${HEXAGON_EMULATOR}")

# It is an object elsewhere too, so that the linters see it.
add_library(stillframe_fuzz_target OBJECT EXCLUDE_FROM_ALL fuzzers/package_fuzzer.cc)
target_link_libraries(stillframe_fuzz_target PUBLIC stillframe_graph)
if(STILLFRAME_FUZZERS)
  add_executable(stillframe_package_fuzzer)
  target_link_libraries(stillframe_package_fuzzer PRIVATE stillframe_fuzz_target)
  target_link_options(stillframe_package_fuzzer PRIVATE -fsanitize=fuzzer)
endif()
