# Built only by name, for ./dev bench.
add_executable(decision_bench EXCLUDE_FROM_ALL decision.cpp)
target_link_libraries(decision_bench PRIVATE tokenyard_policy)
add_executable(streams_bench EXCLUDE_FROM_ALL streams.cpp)
target_link_libraries(streams_bench PRIVATE tokenyard_http tokenyard_wire)
