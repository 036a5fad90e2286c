find_package(Eigen3 REQUIRED NO_MODULE)

tokenyard_library(calibrate PUBLIC tokenyard_sim PRIVATE Eigen3::Eigen)
