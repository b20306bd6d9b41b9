install(TARGETS matrix)
install(FILES LICENSE NOTICE.md DESTINATION share/matrix)

# build/env goes with the checkout, so a program that was built there takes its libraries along.
if(MATRIX_ENV)
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND [[${MATRIX_ENV}/bin/python3]]
                [[${PROJECT_SOURCE_DIR}/packaging/bundle_libraries.py]] [[${MATRIX_ENV}]] [[$<TARGET_FILE:matrix>]]
                \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}\")")
endif()
