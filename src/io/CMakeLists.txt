find_package(fmt QUIET)
tokenyard_need(fmt_FOUND libfmt-dev)
find_package(nlohmann_json QUIET)
tokenyard_need(nlohmann_json_FOUND nlohmann-json3-dev)
find_package(simdjson QUIET)
tokenyard_need(simdjson_FOUND libsimdjson-dev)
find_package(tomlplusplus QUIET)
tokenyard_need(tomlplusplus_FOUND libtomlplusplus-dev)
find_package(OpenSSL QUIET)
tokenyard_need(OPENSSL_FOUND libssl-dev)
find_package(ZLIB QUIET)
tokenyard_need(ZLIB_FOUND zlib1g-dev)

tokenyard_library(io
  PUBLIC tokenyard_base fmt::fmt nlohmann_json::nlohmann_json
  PRIVATE simdjson::simdjson tomlplusplus::tomlplusplus OpenSSL::Crypto ZLIB::ZLIB
          ${CMAKE_DL_LIBS})

# Only libcurl's header is needed to build: download.cpp loads the library on first use.
find_package(CURL QUIET)
tokenyard_need(CURL_FOUND libcurl4-openssl-dev)
target_include_directories(tokenyard_io SYSTEM PRIVATE ${CURL_INCLUDE_DIRS})
