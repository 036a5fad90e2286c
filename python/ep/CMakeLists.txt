# Apart from _core, so that it builds wherever runtime/ does.
tokenyard_runtime_module(_ep arrays.cpp group.cpp module.cpp)
target_link_libraries(_ep PRIVATE ep_headers tokenyard_ep)
