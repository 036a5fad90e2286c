// The C interface: it copies structs, and turns exceptions into statuses.
#include <tokenyard/ep.h>

#include <algorithm>
#include <cstring>

#include "ep/group.h"
#include "ep/launch.h"
#include "ep/layout.h"

namespace ep = tokenyard::ep;

// NOLINTBEGIN(readability-identifier-naming)
struct ty_ep_group : ep::Group {
  using Group::Group;
};
struct ty_ep_handle : ep::Handle {
  using Handle::Handle;
};
// NOLINTEND(readability-identifier-naming)

namespace {

ep::Failure& last_failure() {
  thread_local ep::Failure failure(TY_EP_OK, "", "");
  return failure;
}

template <class F>
ty_ep_status guarded(F&& call) noexcept {
  try {
    call();
    return TY_EP_OK;
  } catch (const ep::Failure& failure) {
    last_failure() = failure;
  } catch (const std::bad_alloc&) {
    last_failure() = {TY_EP_UNAVAILABLE, "out of memory", "lower the capacities"};
  } catch (const std::exception& error) {
    last_failure() = {TY_EP_INTERNAL, error.what(), "please report this"};
  }
  return last_failure().status();
}

template <class T>
T& given(T* pointer, const char* name) {
  if (pointer != nullptr) return *pointer;
  throw ep::invalid(ep::words('`', name, "` is null"), "see ep.h");
}

// A struct of an earlier release is shorter, and the fields that it lacks are zero.
template <class T>
T read_struct(const T* pointer, const char* name) {
  const uint32_t size = given(pointer, name).size;
  if (size <= sizeof(size) || size > sizeof(T)) {
    throw ep::invalid(ep::words("the size of `", name, "` is ", size, ", not ", sizeof(T)),
                      "set it to the struct's sizeof, and use a library as new as the header");
  }
  T copy{};
  std::memcpy(&copy, pointer, size);
  return copy;
}

tokenyard::Nanos timeout_of(int milliseconds) {
  ep::check_range("timeout_ms", milliseconds, 0, INT32_MAX);
  return (milliseconds == 0 ? ep::kDefaultTimeoutMs : milliseconds) * tokenyard::kMillisecond;
}

}  // namespace

const char* ty_ep_error() { return last_failure().what(); }
const char* ty_ep_error_hint() { return last_failure().hint().c_str(); }
int ty_ep_error_rank() { return last_failure().rank(); }

ty_ep_status ty_ep_world_from_launcher(int timeout_ms, ty_ep_world** world) {
  return guarded([&] {
    ty_ep_world*& result = given(world, "world");
    result = new ty_ep_world{ep::world_from_launcher(timeout_of(timeout_ms))};
  });
}

ty_ep_status ty_ep_world_from_mpi(int communicator, int timeout_ms, ty_ep_world** world) {
  return guarded([&] {
    ty_ep_world*& result = given(world, "world");
    result = new ty_ep_world{ep::world_from_mpi(communicator, timeout_of(timeout_ms))};
  });
}

ty_ep_status ty_ep_world_from_callback(int rank, int ranks, ty_ep_all_gather all_gather,
                                       void* context, ty_ep_world** world) {
  return guarded([&] {
    ty_ep_world*& result = given(world, "world");
    given(all_gather, "all_gather");
    result = new ty_ep_world{ep::world_from_callback(rank, ranks, all_gather, context)};
  });
}

ty_ep_status ty_ep_worlds_for_threads(int ranks, int timeout_ms, ty_ep_world** worlds) {
  return guarded([&] {
    given(worlds, "worlds");
    for (auto& world : ep::worlds_for_threads(ranks, timeout_of(timeout_ms))) {
      *worlds++ = new ty_ep_world{std::move(world)};
    }
  });
}

int ty_ep_world_rank(const ty_ep_world* world) { return world->world->rank(); }
int ty_ep_world_size(const ty_ep_world* world) { return world->world->size(); }
void ty_ep_world_destroy(ty_ep_world* world) { delete world; }

ty_ep_status ty_ep_buffer_size(const ty_ep_config* config, int ranks, int hosts,
                               uint64_t* group_bytes, uint64_t* handle_bytes) {
  return guarded([&] {
    const ep::Config checked(read_struct(config, "config"), ranks);
    ep::check_range("the number of hosts", hosts, 1, ranks);
    std::vector<int> host_of(ranks);
    for (int rank = 0; rank < ranks; ++rank) host_of[rank] = rank % hosts;
    const int blocks = checked.blocks > 0 ? checked.blocks : ep::preferred_blocks(hosts);
    const ep::Shape shape = make_shape(checked, host_of, checked.device == TY_EP_CPU ? 1 : blocks);
    if (group_bytes != nullptr) *group_bytes = shape.window_bytes;
    if (handle_bytes != nullptr) *handle_bytes = routing_bytes(shape);
  });
}

ty_ep_status ty_ep_group_create(ty_ep_world* world, const ty_ep_config* config,
                                ty_ep_group** group) {
  return guarded([&] {
    ty_ep_group*& result = given(group, "group");
    result = new ty_ep_group(*given(world, "world").world, read_struct(config, "config"));
  });
}

void ty_ep_group_destroy(ty_ep_group* group) { delete group; }

ty_ep_status ty_ep_group_info(const ty_ep_group* group, ty_ep_info* info) {
  return guarded([&] {
    ty_ep_info found = given(group, "group").info();
    found.size = read_struct(info, "info").size;
    std::memcpy(info, &found, found.size);
  });
}

ty_ep_status ty_ep_synchronize(ty_ep_group* group, void* stream) {
  return guarded([&] { given(group, "group").synchronize(stream); });
}

ty_ep_status ty_ep_handle_create(ty_ep_group* group, ty_ep_handle** handle) {
  return guarded([&] {
    ty_ep_handle*& result = given(handle, "handle");
    result = new ty_ep_handle(given(group, "group"));
  });
}

void ty_ep_handle_destroy(ty_ep_handle* handle) { delete handle; }

ty_ep_status ty_ep_route(ty_ep_handle* handle, const ty_ep_routing* routing, void* stream) {
  return guarded([&] { given(handle, "handle").route(read_struct(routing, "routing"), stream); });
}

ty_ep_status ty_ep_count_rows(ty_ep_handle* handle, int32_t* rows, void* stream) {
  return guarded([&] {
    int32_t& result = given(rows, "rows");
    result = given(handle, "handle").count_rows(stream);
  });
}

ty_ep_status ty_ep_describe(ty_ep_handle* handle, const ty_ep_description* description,
                            void* stream) {
  return guarded(
      [&] { given(handle, "handle").describe(read_struct(description, "description"), stream); });
}

ty_ep_status ty_ep_dispatch(ty_ep_handle* handle, const ty_ep_rows* tokens,
                            const ty_ep_rows* received, void* stream) {
  return guarded([&] {
    const ty_ep_rows out = read_struct(received, "received");
    given(handle, "handle").dispatch(read_struct(tokens, "tokens"), out.type, &out, stream);
  });
}

ty_ep_status ty_ep_combine(ty_ep_handle* handle, const ty_ep_rows* outputs,
                           const ty_ep_rows* result, uint32_t flags, void* stream) {
  return guarded([&] {
    const ty_ep_rows out = read_struct(result, "result");
    given(handle, "handle").combine(read_struct(outputs, "outputs"), flags, &out, stream);
  });
}

ty_ep_status ty_ep_dispatch_send(ty_ep_handle* handle, const ty_ep_rows* tokens, int received_type,
                                 void* stream) {
  return guarded([&] {
    given(handle, "handle").dispatch(read_struct(tokens, "tokens"), received_type, nullptr, stream);
  });
}

ty_ep_status ty_ep_combine_send(ty_ep_handle* handle, const ty_ep_rows* outputs, uint32_t flags,
                                void* stream) {
  return guarded([&] {
    given(handle, "handle").combine(read_struct(outputs, "outputs"), flags, nullptr, stream);
  });
}

ty_ep_status ty_ep_complete(ty_ep_handle* handle, const ty_ep_rows* output, void* stream) {
  return guarded([&] { given(handle, "handle").complete(read_struct(output, "output"), stream); });
}
