tokenyard_library(cli PUBLIC tokenyard_report)
