find_package(Threads REQUIRED)
find_package(Boost 1.88 CONFIG REQUIRED COMPONENTS process)
find_package(yaml-cpp REQUIRED)
find_package(LIEF REQUIRED)
find_package(spdlog REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json 3.12 REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(CURL REQUIRED)
find_package(SQLiteCpp REQUIRED)
find_package(re2 REQUIRED)

foreach(library IN ITEMS bz2 deflate iconv isal lz4 lzma minizip z zstd)
  find_library(${library}_library ${library} REQUIRED)
endforeach()

# Static, so that only the formats in use are linked: the shared one needs libxml2, and that 33 MB of ICU data.
find_library(archive_library NAMES libarchive.a archive REQUIRED)
set(archive_libraries ${archive_library} ${bz2_library} ${iconv_library} ${lz4_library} ${lzma_library}
                      ${z_library} ${zstd_library} OpenSSL::Crypto)
