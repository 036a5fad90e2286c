find_package(Threads REQUIRED)

tokenyard_library(base PUBLIC Threads::Threads)
