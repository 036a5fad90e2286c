tokenyard_library(launch PUBLIC tokenyard_sim)
