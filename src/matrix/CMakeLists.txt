matrix_stage(plan)
matrix_stage(provision LIBRARIES CURL::libcurl ${deflate_library})
matrix_stage(builder)
matrix_stage(bench)
matrix_stage(report FOLDERS judge recommend report LIBRARIES ${deflate_library})
matrix_stage(pipeline FOLDERS pipeline search bisect)

if(BUILD_TESTING)
  add_subdirectory(${PROJECT_SOURCE_DIR}/tests/matrix/bench/fake_gpu fake_gpu EXCLUDE_FROM_ALL)
  matrix_python_tests(Links matrix/builder)
  matrix_python_tests(Program matrix/program)
  # Other programs read the report, so its tests are in Python, which has a browser driver and their parsers.
  matrix_python_tests(Report matrix/report)
endif()
