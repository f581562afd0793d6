cmake_minimum_required(VERSION 3.26)
project(stillframe LANGUAGES C CXX)

option(STILLFRAME_DEVELOPER "Build the tests and benchmarks, and fail on warnings" OFF)
# pip builds the extension, plain CMake the C library, and a developer both.
if(SKBUILD)
  set(runtime_install EXCLUDE_FROM_ALL)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(third_party/dependencies.cmake)

add_compile_options(-Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off -fno-plt
                    -ffunction-sections -fdata-sections $<$<BOOL:${STILLFRAME_DEVELOPER}>:-Werror>)
# The disk cache tells builds apart by their ID.
add_link_options(LINKER:--build-id=sha1 LINKER:--gc-sections LINKER:--as-needed)

# Most of a file's compile time goes to the templates in its headers, so the sources of each folder
# are compiled as one unit. Names that are private to a file must therefore differ within a folder.
# The units are always whole folders, so that adding a file never brings two others together.
function(stillframe_compile_together target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source ${ARGN})
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    string(MAKE_C_IDENTIFIER ${folder} folder)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder})
  endforeach()
endfunction()

# A library of the sources under one top folder. Its headers are reached through a directory that
# shows that folder alone, so a target can include only the layers that it links.
function(stillframe_layer name folder)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  list(FILTER sources EXCLUDE REGEX "/runtime/(device/firmware|c_api)/")
  add_library(${name} STATIC ${sources})
  stillframe_compile_together(${name} ${sources})
  set(headers ${PROJECT_BINARY_DIR}/include/${folder})
  file(MAKE_DIRECTORY ${headers})
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${headers}/${folder} SYMBOLIC)
  target_include_directories(${name} PUBLIC ${headers})
endfunction()

include(runtime/device/firmware/firmware.cmake)

stillframe_layer(stillframe_runtime runtime runtime/*.cc)
target_link_libraries(stillframe_runtime
  PUBLIC absl::inlined_vector absl::span absl::function_ref absl::statusor absl::strings
         nlohmann_json::nlohmann_json
  PRIVATE stillframe_sleef Threads::Threads)
stillframe_embed(stillframe_runtime runtime/device/emulator.cc monitor.elf)
# Its scalar functions run inside kernels, whose floating-point flags must be exact.
target_compile_options(stillframe_runtime PRIVATE -ftrapping-math)

if(STILLFRAME_DEVELOPER OR NOT SKBUILD)
  include(runtime/c_api/library.cmake)
endif()
if(NOT SKBUILD AND NOT STILLFRAME_DEVELOPER)
  return()
endif()

stillframe_layer(stillframe_graph codegen codegen/ir/*.cc codegen/analysis/*.cc codegen/passes/*.cc
                 codegen/transforms/*.cc codegen/serialize/*.cc)
target_link_libraries(stillframe_graph
  PUBLIC stillframe_runtime absl::flat_hash_map absl::flat_hash_set absl::node_hash_map
         absl::statusor absl::strings absl::str_format)

stillframe_layer(stillframe_codegen codegen codegen/llvm/*.cc codegen/targets/*.cc)
target_link_libraries(stillframe_codegen PUBLIC stillframe_graph PRIVATE stillframe_llvm)
stillframe_embed(stillframe_codegen codegen/targets/hexagon/link.cc library.elf)

stillframe_layer(stillframe_frame_eval frame_eval frame_eval/*.cc)
target_link_libraries(stillframe_frame_eval PUBLIC stillframe_codegen Python::Module Python::NumPy)

# Parsing these is most of the time of compiling or linting a file.
set(standard_headers
  <algorithm> <chrono> <functional> <memory> <optional> <ranges> <string> <vector>
  <absl/container/inlined_vector.h>)
set(graph_headers
  ${standard_headers} <deque> <map> <set> <absl/container/flat_hash_map.h>
  <absl/container/flat_hash_set.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  [["codegen/ir/builder.h"]] [["codegen/ir/arrays.h"]])
target_precompile_headers(stillframe_runtime PRIVATE ${standard_headers})
target_precompile_headers(stillframe_graph PRIVATE ${graph_headers})
target_precompile_headers(stillframe_codegen PRIVATE
  ${graph_headers} <llvm/IR/IRBuilder.h> <llvm/IR/Module.h> [["codegen/llvm/emitter.h"]])
target_precompile_headers(stillframe_frame_eval PRIVATE
  [["frame_eval/support/python.h"]] ${graph_headers} [["frame_eval/capture/bytecode/instructions.h"]])
# These define a macro for Python's or NumPy's headers.
set_source_files_properties(
  frame_eval/cpython/call_stub.cc frame_eval/cpython/frame.cc frame_eval/cpython/layouts.cc
  frame_eval/cpython/thread_state.cc frame_eval/support/numpy.cc
  PROPERTIES SKIP_PRECOMPILE_HEADERS ON SKIP_UNITY_BUILD_INCLUSION ON)

# Leaving a region and entering the next goes through many small functions and switches. With these
# and link-time optimisation, a graph break takes about half the time.
target_compile_options(stillframe_frame_eval PRIVATE -fno-jump-tables)

Python_add_library(_native MODULE WITH_SOABI python/native.cc python/shutdown.cc)
# Numba and PyTorch bring other versions of LLVM and abseil into the process, so nothing may show.
target_link_options(_native PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/python/exports.map
                                    LINKER:--exclude-libs,ALL LINKER:--wrap=__gxx_personality_v0
                                    LINKER:--wrap=__cxa_atexit)
target_link_libraries(_native PRIVATE stillframe_frame_eval)
# This lowers the compiler's share of a program's memory; see tools/symbol_order.sh.
if(CMAKE_LINKER_TYPE STREQUAL "LLD")
  set(order ${PROJECT_SOURCE_DIR}/third_party/llvm_symbol_order.txt)
  target_link_options(_native PRIVATE LINKER:--symbol-ordering-file=${order}
                                      LINKER:--no-warn-symbol-ordering)
  set_target_properties(_native PROPERTIES LINK_DEPENDS ${order})
endif()
if(NOT DEFINED CMAKE_INTERPROCEDURAL_OPTIMIZATION)
  set_target_properties(stillframe_frame_eval _native PROPERTIES INTERPROCEDURAL_OPTIMIZATION ON)
endif()
install(TARGETS _native DESTINATION stillframe)
if(STILLFRAME_MANYLINUX)
  include(third_party/notices.cmake)
endif()

if(STILLFRAME_DEVELOPER)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
