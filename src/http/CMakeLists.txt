find_package(Boost 1.81 QUIET)
tokenyard_need(Boost_FOUND libboost1.81-dev)
find_package(OpenSSL QUIET)

tokenyard_library(http PUBLIC tokenyard_io PRIVATE Boost::headers OpenSSL::SSL)
