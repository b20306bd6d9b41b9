cmake_minimum_required(VERSION 3.25)
project(matrix VERSION 0.2.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

option(BUILD_TESTING "Offer the target 'tests'" ON)
option(MATRIX_UNITY "Compile each stage as one file" OFF)
set(MATRIX_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

include(cmake/Dependencies.cmake)
include(cmake/Stage.cmake)
include(cmake/Assets.cmake)
if(BUILD_TESTING)
  include(cmake/Testing.cmake)
endif()

# A folder uses only those before it, which cmake/CheckLayout.cmake enforces.
set(folders core check workload package link matrix ci cli)
matrix_check_layout(${folders})
foreach(folder IN LISTS folders)
  add_subdirectory(src/${folder})
endforeach()

include(cmake/Install.cmake)
