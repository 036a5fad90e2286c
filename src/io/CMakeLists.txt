find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(ZLIB REQUIRED)

tokenyard_library(io PUBLIC tokenyard_base fmt::fmt PRIVATE simdjson::simdjson ZLIB::ZLIB)
