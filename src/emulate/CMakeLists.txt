find_package(OpenSSL QUIET)
find_package(simdjson QUIET)
tokenyard_library(emulate PUBLIC tokenyard_http tokenyard_sim tokenyard_wire
  PRIVATE simdjson::simdjson)
target_link_libraries(tokenyard_emulate PRIVATE OpenSSL::Crypto)
