// The module tokenyard._core; tokenyard/_core.pyi describes it.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <chrono>
#include <future>
#include <memory>

#include "base/interrupt.h"
#include "cli/recording.h"
#include "io/installation.h"

namespace tokenyard {
namespace {

namespace nb = nanobind;

using Given = std::tuple<std::string, std::string, std::vector<nb::bytes>>;

constexpr auto kSignalInterval = std::chrono::milliseconds(20);

// Names come from users' files, and need not be valid UTF-8.
nb::object decoded(std::string_view text) {
  PyObject* object = PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "replace");
  if (!object) throw nb::python_error();
  return nb::steal(object);
}

// The array takes over the vector's memory.
template <typename Value>
nb::object to_array(std::vector<Value>& values) {
  using Vector = std::vector<Value>;
  auto owned = std::make_unique<Vector>(std::move(values));
  const nb::capsule owner(owned.get(), [](void* p) noexcept { delete static_cast<Vector*>(p); });
  Vector& kept = *owned.release();
  return nb::ndarray<nb::numpy, Value, nb::ndim<1>>(kept.data(), {kept.size()}, owner).cast();
}

nb::dict to_arrays(RequestColumns& requests) {
  nb::list class_names;
  for (const RequestClass& each : requests.classes) class_names.append(decoded(each.name));
  nb::list outcomes;
  for (const OutcomeText& outcome : kOutcomes) outcomes.append(decoded(outcome.name));
  nb::dict columns;
  columns["class_name"] = nb::make_tuple(class_names, to_array(requests.class_index));
  columns["arrival_s"] = to_array(requests.arrival_s);
  columns["input_tokens"] = to_array(requests.input_tokens);
  columns["output_tokens"] = to_array(requests.output_tokens);
  columns["status"] = nb::make_tuple(outcomes, to_array(requests.outcome));
  columns["met_slo"] = to_array(requests.met_slo);
  columns["router"] = to_array(requests.router);
  columns["replica"] = to_array(requests.replica);
  columns["cached_tokens"] = to_array(requests.cached_tokens);
  columns["preemptions"] = to_array(requests.preemptions);
  columns["held_ms"] = to_array(requests.held_ms);
  columns["queued_ms"] = to_array(requests.queued_ms);
  columns["ttft_ms"] = to_array(requests.ttft_ms);
  columns["tpot_ms"] = to_array(requests.tpot_ms);
  columns["e2el_ms"] = to_array(requests.e2el_ms);
  columns["prefill_replica"] = to_array(requests.prefill_replica);
  return columns;
}

nb::dict to_output(Recording& recording) {
  nb::list notes;
  for (const std::string& remark : recording.remarks) notes.append(decoded(remark));
  nb::list requests;
  for (RequestColumns& columns : recording.requests) requests.append(to_arrays(columns));
  nb::dict output;
  output["text"] = decoded(recording.text);
  output["json"] = decoded(recording.json);
  output["notes"] = notes;
  output["requests"] = requests;
  if (const auto& error = recording.error)
    output["error"] = nb::make_tuple(decoded(error->what()), decoded(error->hint()));
  return output;
}

// Python runs its signal handlers only on the main thread, so that thread waits and another works.
void run_watching_signals(const std::function<void()>& work) {
  InterruptFlag interrupted = false;
  std::future<void> done = std::async(std::launch::async, [&] {
    const InterruptScope scope(&interrupted);
    work();
  });
  const auto finishes_soon = [&] {
    const nb::gil_scoped_release released;
    return done.wait_for(kSignalInterval) == std::future_status::ready;
  };
  while (!finishes_soon()) {
    if (PyErr_CheckSignals() == 0) continue;
    interrupted = true;
    {
      const nb::gil_scoped_release released;
      done.wait();
    }
    throw nb::python_error();
  }
  done.get();
}

nb::dict run_command(const Command& command, const std::vector<Given>& flags, bool keep_requests,
                     bool on_main_thread) {
  Settings settings;
  for (const auto& [name, keyword, values] : flags) {
    Settings::Entry entry{.origin = keyword};
    for (const nb::bytes& value : values) entry.values.emplace_back(value.c_str(), value.size());
    settings.set(name, entry);
  }
  Recording recording(keep_requests);
  const auto work = [&] { recording.run(command, settings); };
  if (on_main_thread) {
    run_watching_signals(work);
  } else {
    const nb::gil_scoped_release released;
    work();
  }
  return to_output(recording);
}

void define(nb::module_& core) {
  nb::set_leak_warnings(false);  // Daemon threads keep their objects at exit.
  core.attr("version") = TOKENYARD_VERSION;
  nb::class_<Flag>(core, "Flag")
      .def_ro("name", &Flag::name)
      .def_ro("aliases", &Flag::aliases)
      .def_ro("placeholder", &Flag::placeholder)
      .def_ro("help", &Flag::help)
      .def_ro("may_be_path", &Flag::may_be_path)
      .def_prop_ro("is_list", [](const Flag& flag) { return flag.kind == Flag::Kind::kList; })
      .def_prop_ro("is_switch", [](const Flag& flag) { return flag.kind == Flag::Kind::kSwitch; });
  nb::class_<Command>(core, "Command")
      .def_ro("name", &Command::name)
      .def_ro("positional", &Command::positional)
      .def("flags", &Command::flags)
      .def("run", run_command, nb::arg("flags"), nb::arg("keep_requests"),
           nb::arg("on_main_thread"));
  core.def("add_package_folder", [](const nb::bytes& folder) {
    add_package_folder(std::string(folder.c_str(), folder.size()));
  });
  core.def("commands", [] {
    std::vector<Command> commands = all_commands();
    std::erase_if(commands, [](const Command& command) { return command.terminal_only; });
    return commands;
  });
}

}  // namespace
}  // namespace tokenyard

NB_MODULE(_core, core) { tokenyard::define(core); }  // NOLINT: nanobind's names.
