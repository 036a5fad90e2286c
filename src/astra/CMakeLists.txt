find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
tokenyard_need(PROTOZERO_INCLUDE_DIR libprotozero-dev)

tokenyard_library(astra PUBLIC tokenyard_cost)
target_include_directories(tokenyard_astra SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
