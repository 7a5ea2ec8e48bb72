cmake_minimum_required(VERSION 3.25)
project(failed_qps LANGUAGES CXX)

find_package(rocescope 0.2 REQUIRED)
add_executable(failed_qps failed_qps.cpp)
target_link_libraries(failed_qps PRIVATE rocescope::decode)
