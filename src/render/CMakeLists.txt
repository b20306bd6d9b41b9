matrix_stage(render LIBRARIES ${deflate_library})

# Other programs read the report, so its tests are in Python, which has a browser driver and parsers for each form.
if(BUILD_TESTING)
  matrix_python_tests(Report render)
endif()
