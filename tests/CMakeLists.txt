# Builds small graphs and runs them; the benchmarks use it too.
add_library(stillframe_test_support STATIC support/test_graph.cc)
target_include_directories(stillframe_test_support PUBLIC .)
target_link_libraries(stillframe_test_support PUBLIC stillframe_codegen)

file(GLOB test_sources CONFIGURE_DEPENDS runtime/*.cc codegen/*.cc)
add_executable(stillframe_tests ${test_sources})
target_link_libraries(stillframe_tests PRIVATE stillframe_test_support GTest::gmock GTest::gtest_main)
