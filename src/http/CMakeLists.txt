find_package(OpenSSL QUIET)

tokenyard_library(http PUBLIC tokenyard_io PRIVATE Boost::headers OpenSSL::SSL)
