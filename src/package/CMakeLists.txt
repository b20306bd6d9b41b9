matrix_stage(inspect HOT FOLDERS inspect loading limits diff)
# toml++ is all in headers, and takes long to optimise. Alone, it is compiled once.
set_source_files_properties(limits/toml.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_OPTIONS -O0)

matrix_stage(image HOT FOLDERS stubs image LIBRARIES ${archive_libraries})
matrix_stage(prune HOT FOLDERS wheel prune LIBRARIES ${minizip_library} ${zstd_library})
matrix_stage(proof FOLDERS split proof text)

if(BUILD_TESTING)
  add_dependencies(inspect_tests fixture)
  target_link_libraries(inspect_tests PRIVATE matrix_proof)
  matrix_python_tests(Loading package/loading)
  matrix_python_tests(Prune package/prune)
endif()
