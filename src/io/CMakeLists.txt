find_package(fmt REQUIRED)

tokenyard_library(io PUBLIC tokenyard_base fmt::fmt)
