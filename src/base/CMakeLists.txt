tokenyard_library(base)
