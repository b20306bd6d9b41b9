# matrix_stage(NAME [HOT] [FOLDERS subfolder...] [LIBRARIES library...])
#
# Makes the library matrix_NAME from those subfolders of the current folder (by default NAME), and the program
# NAME_tests from the same subfolders of tests/. A stage may call the stages that were declared before it. HOT marks
# one that handles gigabytes; the rest wait on other programs, so they get the optimisation level that compiles quickly.

add_library(matrix_options INTERFACE)
target_include_directories(matrix_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(matrix_options INTERFACE Boost::headers nlohmann_json::nlohmann_json spdlog::spdlog re2::re2
                                               Threads::Threads)
target_compile_definitions(matrix_options INTERFACE JSON_USE_IMPLICIT_CONVERSIONS=0)
# Designated initialisers leave fields out on purpose.
target_compile_options(matrix_options INTERFACE -Wall -Wextra -Wpedantic -Wshadow=local -Werror
                                                -Wno-missing-field-initializers)
set(plain_level -Og)
if(MATRIX_SANITIZE)
  # Optimising instrumented code takes longer than the tests do.
  set(plain_level -O0)
  target_compile_options(matrix_options INTERFACE -fsanitize=${MATRIX_SANITIZE} -fno-sanitize-recover=all -g1)
  # Boost.Asio uses fences, which TSan cannot follow and GCC warns of.
  target_compile_options(matrix_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
  target_link_options(matrix_options INTERFACE -fsanitize=${MATRIX_SANITIZE})
endif()

function(matrix_precompile target)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.cpp CONTENT "")
  add_library(${target} OBJECT ${PROJECT_BINARY_DIR}/empty.cpp)
  target_link_libraries(${target} PRIVATE matrix_options)
  target_precompile_headers(${target} PRIVATE <algorithm> <filesystem> <functional> <map> <optional> <set>
                            <boost/pfr.hpp> <nlohmann/json.hpp> <spdlog/spdlog.h> <fmt/ranges.h> ${ARGN})
endfunction()

matrix_precompile(matrix_headers)
target_compile_options(matrix_headers PRIVATE ${plain_level})

# A file's time goes mostly into the templates that all files use, so a target that is compiled as one file takes
# a third as long. The price: its files' private names must differ.
function(matrix_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${MATRIX_UNITY} UNITY_BUILD_BATCH_SIZE 0
                                             UNITY_BUILD_RELOCATABLE ON)
endfunction()

# The target `layout`, which every stage waits for.
function(matrix_check_layout)
  list(JOIN ARGN "," folders)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/*.?pp)
  set(script ${PROJECT_SOURCE_DIR}/cmake/CheckLayout.cmake)
  add_custom_command(OUTPUT layout.checked DEPENDS ${sources} ${script} COMMENT "Checking the order of folders"
                     COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/src -DFOLDERS=${folders} -P ${script}
                     COMMAND ${CMAKE_COMMAND} -E touch layout.checked VERBATIM)
  add_custom_target(layout DEPENDS layout.checked)
endfunction()

# Sets `sources` to the files below those subfolders of the current folder's twin in src/ or tests/.
function(matrix_find_sources tree pattern)
  get_filename_component(folder ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  list(TRANSFORM ARGN REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/${tree}/${folder}/\\1/${pattern}")
  list(TRANSFORM ARGN REPLACE "/\\./" "/")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${ARGN})
  set(sources ${sources} PARENT_SCOPE)
endfunction()

function(matrix_stage name)
  cmake_parse_arguments(stage "HOT" "" "FOLDERS;LIBRARIES" ${ARGN})
  if(NOT stage_FOLDERS)
    set(stage_FOLDERS ${name})
  endif()
  get_property(previous GLOBAL PROPERTY matrix_last_stage)
  set_property(GLOBAL PROPERTY matrix_last_stage matrix_${name})
  matrix_find_sources(src *.cpp ${stage_FOLDERS})
  add_library(matrix_${name} STATIC ${sources})
  target_link_libraries(matrix_${name} PUBLIC matrix_options ${previous} PRIVATE ${stage_LIBRARIES})
  add_dependencies(matrix_${name} layout)
  matrix_unite(matrix_${name})
  if(stage_HOT AND NOT MATRIX_SANITIZE)
    # GCC refuses headers that were precompiled at another level.
    target_compile_options(matrix_${name} PRIVATE -O2)
  else()
    target_precompile_headers(matrix_${name} REUSE_FROM matrix_headers)
    target_compile_options(matrix_${name} PRIVATE ${plain_level})
  endif()
  if(BUILD_TESTING)
    matrix_tests(${name} matrix_${name} FOLDERS ${stage_FOLDERS})
  endif()
endfunction()

# matrix_tests(NAME library... FOLDERS subfolder... [ONE_AT_A_TIME suite])
function(matrix_tests name)
  cmake_parse_arguments(tests "" "ONE_AT_A_TIME" "FOLDERS" ${ARGN})
  matrix_find_sources(tests *_test.cpp ${tests_FOLDERS})
  if(NOT sources)
    return()
  endif()
  add_executable(${name}_tests EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name}_tests PRIVATE ${tests_UNPARSED_ARGUMENTS} matrix_testing GTest::gtest_main)
  target_precompile_headers(${name}_tests REUSE_FROM matrix_test_headers)
  matrix_unite(${name}_tests)
  add_dependencies(tests ${name}_tests)
  set(label driver)
  if(NOT name STREQUAL cli)
    set(label unit)
    add_dependencies(unit_tests ${name}_tests)
  endif()
  set(discovery DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 PROPERTIES LABELS ${label})
  set(others "*")
  if(tests_ONE_AT_A_TIME)
    gtest_discover_tests(${name}_tests TEST_FILTER "${tests_ONE_AT_A_TIME}.*" ${discovery}
                         RESOURCE_LOCK ${tests_ONE_AT_A_TIME})
    set(others "-${tests_ONE_AT_A_TIME}.*")
  endif()
  gtest_discover_tests(${name}_tests TEST_FILTER "${others}" ${discovery})
endfunction()
