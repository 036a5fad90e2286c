// The module tokenyard._moe; tokenyard/_moe.pyi describes it. A decode step is short, so arrays
// come as addresses, which the package's Python has checked.

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "../ep/errors.h"
#include "ep/config.h"
#include "ep/protocol/numbers.h"
#include "moe/cpu/bandwidth.h"
#include "moe/plugin.h"

namespace tokenyard::moe {
namespace {

namespace nb = nanobind;

using Released = nb::call_guard<nb::gil_scoped_release>;
using Places = nb::ndarray<int64_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T = std::byte>
T* at(uintptr_t address) {
  return std::bit_cast<T*>(address);
}

Form make_form(int type, int hidden, int inner, int gating, bool is_transposed, int activation,
               float slope, float limit, float shift) {
  return {type,          hidden,
          inner,         static_cast<Gating>(gating),
          is_transposed, {static_cast<Activation>(activation), slope, limit, shift}};
}

void run(Experts& experts, const Form& form, const nb::bytes& table, int tokens, int top_k,
         uintptr_t input, uintptr_t choices, uintptr_t scales, uintptr_t output,
         bool scales_are_bf16, int threads, uintptr_t stream) {
  const std::span weights(static_cast<const Weights*>(table.data()),
                          table.size() / sizeof(Weights));
  const nb::gil_scoped_release released;
  std::vector<float> widened(scales_are_bf16 ? static_cast<size_t>(tokens) * top_k : 0);
  std::ranges::transform(std::span(at<uint16_t>(scales), widened.size()), widened.begin(),
                         ep::Bf16::widen);
  const float* factors = scales_are_bf16 ? widened.data() : at<float>(scales);
  experts.run(form, weights, {tokens, top_k, at(input), at<int64_t>(choices), factors, at(output)},
              {threads, at<void>(stream)});
}

std::unique_ptr<Shares> make_shares(uintptr_t world, bool on_gpu, const nb::dict& given,
                                    const nb::callable& load) {
  const auto get = [&]<class T>(const char* name, T& value) { value = nb::cast<T>(given[name]); };
  SharesSetup setup{.fetch = static_cast<Fetch>(nb::cast<int>(given["fetch"])),
                    .timeout = nb::cast<int>(given["timeout_ms"]) * kMillisecond};
  get("layers", setup.layers);
  get("experts", setup.experts);
  get("expert_bytes", setup.expert_bytes);
  get("placement", setup.placement);
  get("cache_bytes", setup.cache_bytes);
  get("reloads", setup.reloads);
  get("host", setup.host);
  // The caller keeps the function alive. Its complaint comes as a value, to reach every rank.
  setup.load = [function = nb::handle(load)](int layer, int expert) {
    const nb::gil_scoped_acquire held;
    const nb::object result = function(layer, expert);
    if (nb::isinstance<nb::int_>(result)) return at<const std::byte>(nb::cast<uintptr_t>(result));
    const auto [message, hint] = nb::cast<std::pair<std::string, std::string>>(result);
    throw ep::invalid(message, hint);
  };
  const nb::gil_scoped_release released;
  ep::World& ranks = *at<ty_ep_world>(world)->world;
  MakeTransport transport = host_transport;
  ranks.together([&] {
    if (on_gpu) transport = cuda_back_end().make_transport;
  });
  return std::make_unique<Shares>(ranks, std::move(setup), transport);
}

// A short text from each rank. Collective.
std::vector<std::string> gather(uintptr_t world, const std::string& mine) {
  using Text = std::array<char, 4096>;
  Text padded{};
  mine.copy(padded.data(), padded.size() - 1);
  std::vector<std::string> all;
  for (const Text& text : at<ty_ep_world>(world)->world->gather(padded))
    all.emplace_back(text.data());
  return all;
}

void acquire(Shares& shares, int layer, uintptr_t choices, size_t count, const Places& places) {
  const nb::gil_scoped_release released;
  const auto found = shares.acquire(layer, {at<const int64_t>(choices), count});
  std::memcpy(places.data(), found.data(), std::min(places.nbytes(), found.size_bytes()));
}

nb::dict describe(Shares& shares) {
  const SharesReport report = [&] {
    const nb::gil_scoped_release released;
    return shares.report();
  }();
  nb::list peers;
  for (const SharesReport::Peer& peer : report.peers) {
    peers.append(nb::make_tuple(peer.way, peer.fetched_bytes, peer.is_lost));
  }
  nb::dict found;
  found["share_bytes"] = report.share_bytes;
  found["buffer_bytes"] = report.buffer_bytes;
  found["fetch_s"] = static_cast<double>(report.fetching) / kSecond;
  found["stall_s"] = static_cast<double>(report.stalled) / kSecond;
  found["hits"] = report.hits;
  found["misses"] = report.misses;
  found["reloads"] = report.reloads;
  found["peers"] = peers;
  return found;
}

auto bytes_at(uintptr_t address, size_t bytes, std::optional<int> gpu) {
  const int device = gpu ? int{nb::device::cuda::value} : int{nb::device::cpu::value};
  const nb::capsule nobody(at<void>(address), [](void* /*data*/) noexcept {});
  return nb::ndarray<nb::array_api, uint8_t>(at<void>(address), {bytes}, nobody, {},
                                             nb::dtype<uint8_t>(), device, gpu.value_or(0));
}

void define(nb::module_& module) {
  nb::set_leak_warnings(false);  // Daemon threads keep their objects at exit.
  nb::register_exception_translator(ep::python::raise_failure);
  nb::class_<Form>(module, "Form").def(nb::new_(&make_form));
  nb::class_<Experts>(module, "Experts").def("run", run);
  module.def("experts",
             [](bool on_gpu) { return on_gpu ? cuda_back_end().make_experts() : cpu_experts(); });
  nb::class_<Shares>(module, "Shares")
      .def("acquire", acquire)
      .def("report", describe)
      .def("leave", &Shares::leave, Released())
      .def("is_needed", &Shares::is_needed);
  module.def("shares", make_shares);
  module.def("gather", gather, Released());
  module.def("check_placement", ep::check_placement);
  module.def("bytes_at", bytes_at);
  module.def(
      "read_speed",
      [](uintptr_t address, size_t bytes, int threads) {
        return read_speed({at(address), bytes}, threads);
      },
      Released());
}

}  // namespace
}  // namespace tokenyard::moe

NB_MODULE(_moe, module) { tokenyard::moe::define(module); }  // NOLINT: nanobind's names.
