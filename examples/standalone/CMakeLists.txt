# Copy this folder, and build it against an installed libengine:
#   cmake -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/standalone
cmake_minimum_required(VERSION 3.16)
project(standalone LANGUAGES CXX)

find_package(engine REQUIRED)

add_executable(standalone standalone.cc)
target_link_libraries(standalone PRIVATE engine::engine)
