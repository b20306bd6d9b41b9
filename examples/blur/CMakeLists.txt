# An ordinary CUDA project: nothing in here knows about `matrix`.
cmake_minimum_required(VERSION 3.24)
project(blur LANGUAGES CXX CUDA)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)

add_library(blur SHARED blur.cu)
target_compile_options(blur PRIVATE --threads=0)
set(unroll both CACHE STRING "Which loops to unroll: none, inner or both")
target_compile_definitions(blur PRIVATE BLUR_UNROLL=${unroll})

# It opens the library itself, so that it can time the loading.
add_executable(blur_bench bench.cpp)
target_link_libraries(blur_bench PRIVATE ${CMAKE_DL_LIBS})
