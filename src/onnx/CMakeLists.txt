find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
tokenyard_need(PROTOZERO_INCLUDE_DIR libprotozero-dev)

tokenyard_library(onnx PUBLIC tokenyard_model)
target_include_directories(tokenyard_onnx SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})

# Its many small files share their headers, and build several times faster as one. Other builds keep
# them apart, since clang-tidy needs a command for each.
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_target_properties(tokenyard_onnx PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
endif()
