tokenyard_library(report PUBLIC tokenyard_plan)
