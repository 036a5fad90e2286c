find_package(simdjson QUIET)
tokenyard_library(wire PUBLIC tokenyard_workload PRIVATE simdjson::simdjson)
