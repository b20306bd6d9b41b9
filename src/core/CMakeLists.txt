matrix_stage(system FOLDERS system text formats
             LIBRARIES Boost::process yaml-cpp::yaml-cpp OpenSSL::Crypto ${deflate_library} ${isal_library}
                       ${archive_libraries})
set_source_files_properties(system/assets.cpp PROPERTIES COMPILE_DEFINITIONS MATRIX_VERSION="${PROJECT_VERSION}")
# GPU clusters run kernels and sandboxes that have no pidfd_open.
set_source_files_properties(system/process.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_PROCESS_V2_DISABLE_PIDFD_OPEN)
# These pass over every byte of a fleet's results. GCC refuses headers that were precompiled at another level.
set_source_files_properties(formats/json.cpp text/text_file.cpp PROPERTIES COMPILE_OPTIONS -O2
                                                                           SKIP_PRECOMPILE_HEADERS ON)

matrix_stage(results FOLDERS gpu suite results document)
matrix_stage(binary HOT LIBRARIES LIEF::LIEF ${deflate_library} ${lz4_library} ${minizip_library} ${zstd_library})
