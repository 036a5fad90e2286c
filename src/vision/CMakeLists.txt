find_package(Eigen3 QUIET NO_MODULE)

tokenyard_library(vision PUBLIC tokenyard_astra tokenyard_onnx PRIVATE Boost::headers Eigen3::Eigen)
target_include_directories(tokenyard_vision SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR})
