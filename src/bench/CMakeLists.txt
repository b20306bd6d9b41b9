matrix_stage(bench LIBRARIES ${CMAKE_DL_LIBS})
if(BUILD_TESTING)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/bench/fake_gpu fake_gpu EXCLUDE_FROM_ALL)
endif()
