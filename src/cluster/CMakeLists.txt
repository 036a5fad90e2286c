tokenyard_library(cluster PUBLIC tokenyard_http)
target_link_libraries(tokenyard_cluster PRIVATE Boost::headers)
