# Links only under the preset `fuzz`. It is declared in every build, so that the linter sees it.
add_executable(reader_fuzzer reader_fuzzer.cpp)
target_link_libraries(reader_fuzzer PRIVATE matrix_proof)
target_link_options(reader_fuzzer PRIVATE -fsanitize=fuzzer)

add_executable(log_fuzzer log_fuzzer.cpp)
target_include_directories(log_fuzzer PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(log_fuzzer PRIVATE matrix_logs)
target_link_options(log_fuzzer PRIVATE -fsanitize=fuzzer)

add_executable(prune_fuzzer prune_fuzzer.cpp)
target_link_libraries(prune_fuzzer PRIVATE matrix_proof)
target_link_options(prune_fuzzer PRIVATE -fsanitize=fuzzer)
