tokenyard_library(astra PUBLIC tokenyard_cost)
target_include_directories(tokenyard_astra SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
