matrix_stage(ci FOLDERS . LIBRARIES SQLite3::SQLite3 ${zstd_library})
if(BUILD_TESTING)
  matrix_python_tests(Fleet ci)
endif()
