# cmake -S examples/packages -B build/example -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build/example
cmake_minimum_required(VERSION 3.16)
project(run_package LANGUAGES C)

find_package(Stillframe CONFIG REQUIRED)
add_executable(run_package run_package.c)
target_link_libraries(run_package PRIVATE Stillframe::runtime)
