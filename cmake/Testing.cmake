enable_testing()
find_package(GTest REQUIRED)
include(GoogleTest)
add_custom_target(tests)
# All but those that run matrix.
add_custom_target(unit_tests)

matrix_precompile(matrix_test_headers <gmock/gmock.h> <gtest/gtest.h>)
target_link_libraries(matrix_test_headers PRIVATE GTest::gmock)

# What the tests of several stages share.
file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/testing/*.cpp)
add_library(matrix_testing STATIC ${sources})
target_include_directories(matrix_testing PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(matrix_testing PUBLIC matrix_results GTest::gmock)
target_precompile_headers(matrix_testing REUSE_FROM matrix_test_headers)
set_source_files_properties(${PROJECT_SOURCE_DIR}/tests/testing/source_tree.cpp
                            PROPERTIES COMPILE_DEFINITIONS MATRIX_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
set_target_properties(matrix_test_headers matrix_testing PROPERTIES EXCLUDE_FROM_ALL ON)

# A test for each tests/FOLDER/*_test.py. It counts as skipped if some of it is skipped and none of it fails.
# Further arguments are properties of the tests.
function(matrix_python_tests prefix folder)
  file(GLOB modules CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${folder}/*_test.py)
  foreach(module IN LISTS modules)
    get_filename_component(name ${module} NAME_WE)
    add_test(NAME ${prefix}.${name}
             COMMAND ${CMAKE_COMMAND} -E env --modify PATH=path_list_prepend:${PROJECT_SOURCE_DIR}/build/test-env/bin
                     --modify PYTHONPATH=path_list_prepend:${PROJECT_SOURCE_DIR}/tests/testing
                     MATRIX=$<TARGET_FILE:matrix> PYTHONDONTWRITEBYTECODE=1
                     pytest -q -rsfE -p no:cacheprovider -p skip_status ${module})
    set_tests_properties(${prefix}.${name} PROPERTIES SKIP_RETURN_CODE 77 ${ARGN})
  endforeach()
endfunction()

matrix_python_tests(Harness testing)
# Timings need the GPU to themselves.
matrix_python_tests(Gpu gpu RUN_SERIAL ON)

add_subdirectory(tests/fixture EXCLUDE_FROM_ALL)
add_subdirectory(tests/fuzz EXCLUDE_FROM_ALL)
