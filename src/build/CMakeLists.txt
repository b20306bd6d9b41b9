matrix_stage(build)

# These drive the built program and the machine's linkers.
if(BUILD_TESTING)
  matrix_python_tests(Links build)
endif()
