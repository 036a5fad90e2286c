// The module tokenyard._ep; tokenyard/_ep.pyi describes it.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstring>

#include "errors.h"
#include "group.h"

namespace tokenyard::ep::python {
namespace {

struct World {
  nb::object all_gather;
  OwnedWorld world;
};

// A ty_ep_config, and what it points to.
struct Config {
  ty_ep_config view() const {
    ty_ep_config config = numbers;
    config.placement = offsets.empty() ? nullptr : placement.data();
    config.placement_offsets = offsets.empty() ? nullptr : offsets.data();
    config.host = host.c_str();
    return config;
  }

  ty_ep_config numbers;
  std::vector<int32_t> placement, offsets;
  std::string host;
};

// The function returns None in place of raising, since an exception cannot cross the C interface.
int gather_in_python(void* function, const void* mine, void* all, size_t bytes) noexcept {
  const nb::gil_scoped_acquire held;
  const nb::object gathered = nb::handle(static_cast<PyObject*>(function))(nb::bytes(mine, bytes));
  if (gathered.is_none()) return 1;
  const auto parts = nb::borrow<nb::bytes>(gathered);
  std::memcpy(all, parts.data(), parts.size());
  return 0;
}

template <class F>
World make_world(F&& create, nb::object all_gather = {}) {
  ty_ep_world* world = nullptr;
  {
    const nb::gil_scoped_release released;
    check(create(&world));
  }
  return {std::move(all_gather), OwnedWorld(world)};
}

void define_world(nb::module_& module) {
  nb::class_<World>(module, "World")
      .def_prop_ro("rank", [](const World& self) { return ty_ep_world_rank(self.world.get()); })
      .def_prop_ro("size", [](const World& self) { return ty_ep_world_size(self.world.get()); })
      .def_prop_ro("address",
                   [](const World& self) { return std::bit_cast<uintptr_t>(self.world.get()); });
  module.def("launcher_world", [](int timeout_ms) {
    return make_world(
        [&](ty_ep_world** out) { return ty_ep_world_from_launcher(timeout_ms, out); });
  });
  module.def("mpi_world", [](int communicator, int timeout_ms) {
    return make_world(
        [&](ty_ep_world** out) { return ty_ep_world_from_mpi(communicator, timeout_ms, out); });
  });
  module.def("callback_world", [](int rank, int ranks, const nb::callable& all_gather) {
    const auto create = [&](ty_ep_world** out) {
      return ty_ep_world_from_callback(rank, ranks, gather_in_python, all_gather.ptr(), out);
    };
    return make_world(create, all_gather);
  });
  module.def("thread_worlds", [](int ranks, int timeout_ms) {
    std::vector<ty_ep_world*> made(TY_EP_MAX_RANKS);
    check(ty_ep_worlds_for_threads(ranks, timeout_ms, made.data()));
    nb::list worlds;
    for (int rank = 0; rank < ranks; ++rank) worlds.append(World{{}, OwnedWorld(made[rank])});
    return worlds;
  });
}

void define_config(nb::module_& module) {
  const auto make = [](const nb::dict& numbers, std::vector<int32_t> placement,
                       std::vector<int32_t> offsets, std::string host) {
    const auto number = [&](const char* name) { return nb::cast<int32_t>(numbers[name]); };
    placement.reserve(1);  // Not null, even if empty.
    return Config{{.size = sizeof(ty_ep_config),
                   .experts = number("experts"),
                   .top_k = number("top_k"),
                   .hidden = number("hidden"),
                   .type = number("type"),
                   .max_tokens = number("max_tokens"),
                   .max_rows = number("max_rows"),
                   .mode = number("mode"),
                   .device = number("device"),
                   .blocks = number("blocks"),
                   .timeout_ms = number("timeout_ms"),
                   .heap_bytes = nb::cast<uint64_t>(numbers["heap_bytes"])},
                  std::move(placement),
                  std::move(offsets),
                  std::move(host)};
  };
  nb::class_<Config>(module, "Config")
      .def(nb::new_(make))
      .def("buffer_size", [](const Config& self, int ranks, int hosts) {
        const ty_ep_config config = self.view();
        std::pair<uint64_t, uint64_t> bytes;
        check(ty_ep_buffer_size(&config, ranks, hosts, &bytes.first, &bytes.second));
        return bytes;
      });
}

// Python has a stream as a number.
void* stream_at(uintptr_t address) { return std::bit_cast<void*>(address); }

ty_ep_info info_of(SharedGroup& group) {
  ty_ep_info info{.size = sizeof(info)};
  group.with_group([&](ty_ep_group* open) { return ty_ep_group_info(open, &info); });
  return info;
}

nb::dict describe_group(SharedGroup& group) {
  const ty_ep_info info = info_of(group);
  nb::dict found;
  found["hosts"] = info.hosts;
  found["max_rows"] = info.max_rows;
  found["local_experts"] = std::vector(info.expert_ids, info.expert_ids + info.local_experts);
  found["buffer_bytes"] = info.buffer_bytes;
  found["network_bytes"] = info.network_bytes;
  return found;
}

auto heap_of(SharedGroup& group, size_t bytes, std::optional<int> gpu) {
  const int device = gpu ? int{nb::device::cuda::value} : int{nb::device::cpu::value};
  return nb::ndarray<nb::array_api, uint8_t>(info_of(group).heap, {bytes}, group.heap_owner(), {},
                                             nb::dtype<uint8_t>(), device, gpu.value_or(0));
}

void route(SharedGroup& group, int handle, uintptr_t stream, int layout, int top_k,
           const Array& experts, const MaybeArray& weights) {
  const size_t tokens = experts.ndim() > 0 ? experts.shape(0) : 0;
  ty_ep_routing routing{.size = sizeof(routing),
                        .layout = layout,
                        .tokens = static_cast<int32_t>(std::min<size_t>(tokens, INT32_MAX)),
                        .id_bytes = static_cast<int32_t>(experts.itemsize())};
  if (routing.id_bytes == sizeof(int32_t)) {
    routing.experts = dense<int32_t>(experts, tokens, top_k, "`experts`");
  } else {
    routing.experts = dense<int64_t>(experts, tokens, top_k, "`experts`");
  }
  routing.weights = dense<float>(weights, tokens, top_k, "`weights`");
  group.with_handle(
      handle, [&](ty_ep_handle* open) { return ty_ep_route(open, &routing, stream_at(stream)); });
}

int count_rows(SharedGroup& group, int handle, uintptr_t stream) {
  int32_t rows = 0;
  group.with_handle(
      handle, [&](ty_ep_handle* open) { return ty_ep_count_rows(open, &rows, stream_at(stream)); });
  return rows;
}

// The package's own Python makes these arrays, to measure.
void describe(SharedGroup& group, int handle, uintptr_t stream, int capacity,
              const MaybeArray& offsets, const MaybeArray& origins, const MaybeArray& experts,
              const MaybeArray& weights) {
  const auto data = [](const MaybeArray& array) {
    return array ? const_cast<void*>(array->data()) : nullptr;
  };
  const ty_ep_description description{.size = sizeof(description),
                                      .capacity = capacity,
                                      .offsets = static_cast<int32_t*>(data(offsets)),
                                      .origins = static_cast<int32_t*>(data(origins)),
                                      .experts = static_cast<int32_t*>(data(experts)),
                                      .weights = static_cast<float*>(data(weights))};
  group.with_handle(handle, [&](ty_ep_handle* open) {
    return ty_ep_describe(open, &description, stream_at(stream));
  });
}

void dispatch(SharedGroup& group, int handle, uintptr_t stream, const Rows& tokens, bool fp8,
              const std::optional<Rows>& received) {
  const ty_ep_rows in = view_of(tokens), out = received ? view_of(*received) : ty_ep_rows{};
  group.with_handle(handle, [&](ty_ep_handle* open) {
    return received ? ty_ep_dispatch(open, &in, &out, stream_at(stream))
                    : ty_ep_dispatch_send(open, &in, fp8 ? TY_EP_FP8 : in.type, stream_at(stream));
  });
}

void combine(SharedGroup& group, int handle, uintptr_t stream, const Rows& outputs, bool weighted,
             const std::optional<Rows>& result) {
  const ty_ep_rows in = view_of(outputs), out = result ? view_of(*result) : ty_ep_rows{};
  const uint32_t flags = weighted ? 0 : TY_EP_UNWEIGHTED;
  group.with_handle(handle, [&](ty_ep_handle* open) {
    return result ? ty_ep_combine(open, &in, &out, flags, stream_at(stream))
                  : ty_ep_combine_send(open, &in, flags, stream_at(stream));
  });
}

void complete(SharedGroup& group, int handle, uintptr_t stream, const Rows& output) {
  const ty_ep_rows out = view_of(output);
  group.with_handle(
      handle, [&](ty_ep_handle* open) { return ty_ep_complete(open, &out, stream_at(stream)); });
}

void synchronize(SharedGroup& group, uintptr_t stream) {
  group.with_group([&](ty_ep_group* open) { return ty_ep_synchronize(open, stream_at(stream)); });
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // Daemon threads keep their objects at exit.
  nb::register_exception_translator(raise_failure);
  define_world(module);
  define_config(module);
  nb::class_<SharedGroup>(module, "Group")
      .def("__init__",
           [](SharedGroup* self, const World& world, const Config& config) {
             new (self) SharedGroup(world.world.get(), config.view());
           })
      .def("close", &SharedGroup::close)
      .def("add_handle", &SharedGroup::add_handle)
      .def("info", describe_group)
      .def("heap", heap_of)
      .def("route", route)
      .def("count_rows", count_rows)
      .def("describe", describe)
      .def("dispatch", dispatch)
      .def("combine", combine)
      .def("complete", complete)
      .def("synchronize", synchronize);
}

}  // namespace
}  // namespace tokenyard::ep::python

NB_MODULE(_ep, module) { tokenyard::ep::python::define(module); }  // NOLINT: nanobind's names.
