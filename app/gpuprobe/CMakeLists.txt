# Builds alone too, with nothing but CUDA: cmake -S app/gpuprobe -B build/gpuprobe
cmake_minimum_required(VERSION 3.24)
project(gpuprobe LANGUAGES CXX)

include(CheckLanguage)
check_language(CUDA)
if(NOT CMAKE_CUDA_COMPILER)
  if(PROJECT_IS_TOP_LEVEL)
    message(FATAL_ERROR "gpuprobe needs a CUDA compiler: put nvcc on the PATH, or name it in CUDACXX")
  endif()
  return()
endif()
# Machine code for each generation, so that what check-sass.sh reads is what runs.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES all-major)
endif()
enable_language(CUDA)

if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 11.1 AND NOT PROJECT_IS_TOP_LEVEL)
  message(STATUS "gpuprobe needs CUDA 11.1 or later, and is left out")
  return()
endif()

# The host code that nvcc generates is not pedantic C++.
set_property(DIRECTORY PROPERTY COMPILE_OPTIONS -Wall -Wextra)
add_executable(gpuprobe main.cpp probes.cpp kernels.cu)
set_target_properties(gpuprobe PROPERTIES CXX_STANDARD 17 CUDA_STANDARD 17)
target_include_directories(gpuprobe PRIVATE ../..)
install(TARGETS gpuprobe COMPONENT gpuprobe EXCLUDE_FROM_ALL)
