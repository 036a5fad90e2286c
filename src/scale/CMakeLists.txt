find_package(Eigen3 QUIET NO_MODULE)
tokenyard_need(Eigen3_FOUND libeigen3-dev)

tokenyard_library(scale PUBLIC tokenyard_policy PRIVATE Eigen3::Eigen)
tokenyard_hot(tokenyard_scale)
