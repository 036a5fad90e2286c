find_package(Eigen3 QUIET NO_MODULE)
tokenyard_need(Eigen3_FOUND libeigen3-dev)

tokenyard_library(calibrate PUBLIC tokenyard_sim PRIVATE Eigen3::Eigen)
