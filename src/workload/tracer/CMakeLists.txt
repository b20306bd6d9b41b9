# Libraries that run inside users' programs, so they depend on nothing but glibc. They ship as assets.
add_custom_target(tracer)
foreach(name IN ITEMS call_audit cuda_tracer loader_audit)
  add_library(${name} MODULE ${name}.cpp)
  set_target_properties(${name} PROPERTIES PREFIX "" SKIP_BUILD_RPATH ON CXX_VISIBILITY_PRESET hidden
                        LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/share/matrix/tracer)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -O2 -Wall -Wextra -Werror)
  target_link_options(${name} PRIVATE -static-libstdc++ -static-libgcc
                      LINKER:--as-needed,--gc-sections,--strip-all,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS} Threads::Threads)
  install(TARGETS ${name} LIBRARY DESTINATION share/matrix/tracer)
  add_dependencies(tracer ${name})
endforeach()
