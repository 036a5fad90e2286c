#include "base/text.h"
#include "cli/bench_flags.h"
#include "cli/common_flags.h"
#include "io/file.h"
#include "report/device_bench.h"

namespace tokenyard {
namespace {

DeviceSetup read_device_setup(const Settings& settings, Console& console) {
  DeviceSetup setup{.threads = read_threads(settings),
                    .name = settings.text("name"),
                    .price_per_hour = settings.number("gpu-price", 1e-4, 1e6)};
  setup.seconds = settings.number("seconds", 0, 3600).value_or(setup.seconds);
  if (setup.name && (fold_name(*setup.name).empty() || printable(*setup.name) != *setup.name))
    throw Error("--name needs a letter or a digit, and no control codes", "try --name workstation");
  if (settings.text("device")) {
    setup.cuda_index = settings.each_value("device", parse_device).back();
  } else if (has_nvidia_driver() && can_measure_cuda()) {
    setup.cuda_index = 0;
  } else if (has_nvidia_driver()) {
    console.note(
        "this measures the CPU: for the GPU, build Tokenyard from source with the CUDA toolkit");
  }
  return setup;
}

void run_bench_device(const Settings& settings, Console& console) {
  const DeviceSetup setup = read_device_setup(settings, console);
  const Console::Busy busy(console);
  std::optional<AtomicFile> file;
  if (const auto path = settings.text("out")) file.emplace(*path);
  std::optional<Frameworks> frameworks;
  if (settings.boolean("pytorch").value_or(true)) frameworks.emplace(settings.list("python"));
  DeviceBench bench =
      run_device_bench(setup, frameworks ? &*frameworks : nullptr, progress_to(console));
  bench.path = settings.text("out");
  if (file) {
    file->write(bench.file_text());
    file->commit();
  }
  console.notes(bench.notes);
  console.report(bench);
}

}  // namespace

Command bench_device_command() {
  return {"bench device",
          "Measure this machine's CPU or GPU, into a file that --gpu takes",
          "tokenyard bench device --out my.toml\n"
          "  tokenyard simulate --gpu my.toml ...",
          {command_flags(
              {{"out", "FILE", "Write the GPU file"},
               {"device", "NAME", "cpu, cuda or cuda:N [the first GPU, or else the CPU]"},
               {"threads", "N", "Of the CPU, as one device [all]"},
               {"name", "NAME", "What reports and `calibrate` call it [its own]"},
               {"gpu-price", "X", "Dollars an hour [its preset's; $0.04 for a CPU's thread]"},
               {"seconds", "SECONDS", "Of timing; more is steadier [25]"},
               {"pytorch", "", "Time PyTorch's operators too, if it is installed [on]",
                Flag::Kind::kSwitch},
               pythons_flag()})},
          run_bench_device};
}

}  // namespace tokenyard
