find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(simdjson REQUIRED)
find_package(tomlplusplus REQUIRED)
find_package(ZLIB REQUIRED)

tokenyard_library(io
  PUBLIC tokenyard_base fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE simdjson::simdjson tomlplusplus::tomlplusplus ZLIB::ZLIB ${CMAKE_DL_LIBS})

# Only libcurl's header is needed to build: download.cpp loads the library on first use.
find_package(CURL REQUIRED)
target_include_directories(tokenyard_io SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
