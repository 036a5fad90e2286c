find_package(SQLite3 QUIET)
tokenyard_need(SQLite3_FOUND libsqlite3-dev)

tokenyard_library(lab PUBLIC tokenyard_io PRIVATE SQLite::SQLite3)
target_link_libraries(tokenyard_lab PRIVATE Boost::headers)
