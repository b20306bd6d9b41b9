# The real runner, on a CUDA runtime that keeps its memory on the host and its time on a made-up clock, and a
# payload that computes on the CPU and misbehaves on request. So all but the CUDA calls is tested without a GPU.
set(reproducer ${PROJECT_SOURCE_DIR}/src/reproducer)
set(reference_sources ${reproducer}/runner/reference.cpp ${reproducer}/runner/values.cpp)
file(GLOB runner_sources CONFIGURE_DEPENDS ${reproducer}/runner/*.cpp)
list(REMOVE_ITEM runner_sources ${reference_sources} ${reproducer}/runner/tracer.cpp)

add_library(runner_reference STATIC ${reference_sources})
target_include_directories(runner_reference PUBLIC ${reproducer})

add_executable(fake_runner ${runner_sources} runtime.cpp)
target_include_directories(fake_runner PRIVATE .)
target_link_libraries(fake_runner PRIVATE runner_reference nlohmann_json::nlohmann_json Threads::Threads
                                          ${CMAKE_DL_LIBS})

add_library(fake_payload MODULE payload.cpp)
target_include_directories(fake_payload PRIVATE ${reproducer})
target_link_libraries(fake_payload PRIVATE ${CMAKE_DL_LIBS})

set_target_properties(fake_runner PROPERTIES ENABLE_EXPORTS ON)
set_target_properties(fake_payload PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
foreach(target IN ITEMS runner_reference fake_runner fake_payload)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17)
  target_compile_options(${target} PRIVATE -O0 -Wall -Wextra -Werror)
endforeach()

add_dependencies(bench_tests fake_runner fake_payload)
target_link_libraries(bench_tests PRIVATE runner_reference)
