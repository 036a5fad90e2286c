find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
tokenyard_need(PROTOZERO_INCLUDE_DIR libprotozero-dev)

tokenyard_library(onnx PUBLIC tokenyard_model)
target_include_directories(tokenyard_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
