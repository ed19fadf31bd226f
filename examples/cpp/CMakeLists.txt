cmake_minimum_required(VERSION 4.4)
project(fuse_silu LANGUAGES CXX)

find_package(onnxql 0.1 REQUIRED)
add_executable(fuse_silu fuse_silu.cpp)
target_link_libraries(fuse_silu PRIVATE onnxql::onnxql)
