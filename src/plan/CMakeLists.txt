tokenyard_library(plan PUBLIC tokenyard_sim)
