tokenyard_library(workload PUBLIC tokenyard_io)
