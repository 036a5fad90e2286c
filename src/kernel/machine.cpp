#include "kernel/machine.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "base/text.h"
#include "io/environment.h"
#include "io/installation.h"
#include "io/process.h"

namespace tokenyard::kernel {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr Nanos kProbeLimit = 60 * kSecond;
constexpr const char* kAskPython = R"(
import importlib.util, os, sys
print(sys.executable, sys.prefix, sys.base_prefix, sep="\n")
for name in "numpy", "torch":
    found = importlib.util.find_spec(name)
    print(os.path.dirname(os.path.dirname(found.origin)) if found and found.origin else "")
)";

fs::path real_path(const fs::path& path) {
  std::error_code ignored;
  return fs::canonical(path, ignored);
}

fs::path first_program(const Words& names) {
  for (const std::string& name : names) {
    if (const auto found = find_program(name)) return fs::absolute(*found);
  }
  return {};
}

// A tool's folder is shown to kernels, unless the home folder lies in it.
bool holds_home(const fs::path& folder) {
  const fs::path inner =
      real_path(environment("HOME").value_or("")).lexically_relative(real_path(folder));
  return folder == "/" || (!inner.empty() && *inner.begin() != "..");
}

std::string processor_name() {
  std::ifstream lines("/proc/cpuinfo");
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("model name")) return std::string(trim(line.substr(line.find(':') + 1)));
  }
  return "this processor";
}

void find_cuda_tools(Machine& machine) {
  Words compilers = {environment("CUDACXX").value_or(""), "nvcc", "/usr/local/cuda/bin/nvcc"};
  std::vector<fs::path> headers = {fs::path(environment("CUTLASS_HOME").value_or("")) / "include"};
  for (const fs::path& packages : package_folders()) {
    compilers.push_back(packages / "nvidia/cu13/bin/nvcc");
    headers.push_back(packages / "cutlass_library/source/include");
  }
  const fs::path home = real_path(first_program(compilers)).parent_path().parent_path();
  if (home.empty()) throw Error("there is no nvcc", "install the CUDA toolkit, or set CUDACXX");
  const auto cutlass = std::ranges::find_if(headers, [](const fs::path& folder) {
    return folder.is_absolute() && !real_path(folder / "cute/tensor.hpp").empty();
  });
  if (cutlass == headers.end())
    throw Error("there is no CUTLASS", "pip install --no-deps nvidia-cutlass, or set CUTLASS_HOME");
  machine.make_variables.push_back("CUDA_HOME=" + home.string());
  machine.make_variables.push_back("CUTLASS=" + real_path(*cutlass).string());
  machine.sanitizer = first_program({home / "bin/compute-sanitizer", "compute-sanitizer"});
  machine.profiler = first_program({home / "bin/ncu", "ncu"});
  machine.tool_folders.insert(machine.tool_folders.end(),
                              {home, real_path(*cutlass), "/opt/nvidia"});
  for (const fs::path& tool : {machine.sanitizer, machine.profiler})
    machine.tool_folders.push_back(real_path(tool).parent_path().parent_path());
}

void find_gpu(const Settings& flags, Machine& machine) {
  const fs::path lister =
      flags.boolean("emulate").value_or(false) ? "" : first_program({"nvidia-smi"});
  const std::string visible = environment("CUDA_VISIBLE_DEVICES").value_or(""),
                    gpu = visible.substr(0, visible.find(','));
  const Words query = {lister, "--query-gpu=compute_cap,name", "--format=csv,noheader",
                       "--id=" + (gpu.empty() ? "0" : gpu)};
  const ProcessResult listed = lister.empty() ? ProcessResult() : run_process(query, kProbeLimit);
  const std::vector<std::string_view> first = split(split(listed.output, '\n').front(), ',');
  machine.is_emulated = !listed.succeeded || first.size() < 2;
  machine.device = machine.is_emulated ? "the emulator" : first[1];
  std::string own(machine.is_emulated ? "9.0" : first[0]);
  std::erase(own, '.');
  machine.arch = flags.text("arch").value_or(own == "90" ? "90a" : own);
  if (machine.arch.starts_with("sm_")) machine.arch.erase(0, 3);
  std::string_view number = machine.arch;
  if (number.ends_with('a')) number.remove_suffix(1);
  if (number.find_first_not_of("0123456789") < number.size() || parse_integer(number) < 75)
    throw Error(quote(machine.arch) + " is not an architecture",
                "give --arch 80, 89, 90a or the like");
}

void find_python(const Settings& flags, Machine& machine) {
  Words pythons;
  for (const fs::path& environment : python_environments())
    pythons.push_back(environment / "bin/python3");
  pythons.emplace_back("python3");
  if (flags.has("python")) pythons = flags.list("python");
  const fs::path python = first_program(pythons);
  const ProcessResult said =
      python.empty() ? ProcessResult() : run_process(Words{python, "-c", kAskPython}, kProbeLimit);
  const std::vector<std::string_view> lines = split(said.output, '\n');
  if (!said.succeeded || lines.size() < 5) {
    if (flags.has("python"))
      throw Error(flags.origin("python") + " does not run", "give a Python 3");
    return;
  }
  machine.python = lines[0];
  machine.python_folders = {lines[1], lines[2]};
  for (const auto& [library, folder] : {std::pair("numpy", lines[3]), {"torch", lines[4]}}) {
    if (folder.empty() || lines[3].empty()) continue;  // The players need numpy.
    machine.libraries.emplace_back(library);
    machine.python_folders.emplace_back(folder);
  }
}

void check_confinement(const Machine& machine) {
  const char* instead = "; or for kernels that you trust, give --no-confine";
  if (machine.bubblewrap.empty())
    throw Error("there is no bwrap to confine kernels with",
                std::string("install bubblewrap") + instead);
  const ProcessResult tried = run_process(machine.confine({"/"}, {"true"}), kProbeLimit);
  if (!tried.succeeded) {
    throw Error("bubblewrap does not work here: " + printable(trim(tried.output)),
                std::string("allow it user namespaces") + instead);
  }
}

}  // namespace

Words Machine::confine(const Access& access, const Words& words) const {
  Words command = {"/usr/bin/env", "-C", access.folder};
  const auto add = [&](const Words& more) {
    command.insert(command.end(), more.begin(), more.end());
  };
  if (!bubblewrap.empty()) {
    const bool has_gpu = access.runs_kernels && !is_emulated && !arch.empty();
    command = {bubblewrap, "--unshare-all", "--die-with-parent", "--new-session", "--clearenv"};
    add({"--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--setenv", "PATH",
         "/usr/bin:/bin"});
    std::vector<fs::path> shown = {"/usr",
                                   "/bin",
                                   "/lib",
                                   "/lib64",
                                   "/etc/alternatives",
                                   "/etc/ld.so.cache",
                                   has_gpu ? "/sys" : "/sys/devices/system"};
    shown.insert(shown.end(), tool_folders.begin(), tool_folders.end());
    if (access.has_python) shown.insert(shown.end(), python_folders.begin(), python_folders.end());
    std::erase_if(shown,
                  [](const fs::path& folder) { return folder.empty() || holds_home(folder); });
    for (const fs::path& folder : shown) add({"--ro-bind-try", folder, folder});
    for (const fs::path& folder : access.readable) add({"--ro-bind", folder, folder});
    for (const fs::path& folder : access.writable) add({"--bind", folder, folder});
    for (const fs::path& node : has_gpu ? folder_entries("/dev") : std::vector<fs::path>()) {
      if (node.filename().string().starts_with("nvidia")) add({"--dev-bind", node, node});
    }
    for (const char* name : {"LD_LIBRARY_PATH", "CUDA_VISIBLE_DEVICES"}) {
      if (has_gpu && !environment(name).value_or("").empty())
        add({"--setenv", name, environment(name).value_or("")});
    }
    if (access.runs_kernels) add({"--as-pid-1"});
    add({"--remount-ro", "/dev", "--remount-ro", "/", "--chdir", access.folder, "/usr/bin/env"});
  }
  add({"LC_ALL=C", fmt::format("OMP_NUM_THREADS={}", threads)});
  if (!access.writable.empty())
    add({"TMPDIR=" + access.writable[0].string(), "HOME=" + access.writable[0].string()});
  if (access.has_python && python_folders.size() > 2)
    add({"PYTHONPATH=" + join(Words(python_folders.begin() + 2, python_folders.end()), ":")});
  add(words);
  return command;
}

Machine find_machine(const Task& task, const Settings& flags, int threads) {
  Machine machine{.device = processor_name(), .threads = threads};
  for (const char* tool : {"/usr/bin/make", "/usr/bin/g++", "/usr/bin/prlimit"}) {
    if (!find_program(tool))
      throw Error(std::string("there is no ") + tool,
                  "install g++ 12 or later, make and util-linux");
  }
  if (const fs::path compiler = first_program({environment("CXX").value_or("")});
      !compiler.empty()) {
    machine.make_variables.push_back("CXX=" + compiler.string());
    machine.tool_folders = {compiler.parent_path(), compiler.parent_path().parent_path()};
  }
  if (task.is_cuda()) {
    find_cuda_tools(machine);
    find_gpu(flags, machine);
  }
  machine.seconds_for_call =
      flags.number("time-limit", 0.1, 3600).value_or(machine.is_emulated ? 120 : 20);
  machine.memory_mib = flags.integer("memory-limit", 64, 1 << 30).value_or(machine.memory_mib);
  if (!machine.is_emulated && flags.boolean("peers").value_or(true)) find_python(flags, machine);
  if (flags.boolean("confine").value_or(true)) {
    machine.bubblewrap = first_program({"bwrap"});
    check_confinement(machine);
  }
  return machine;
}

}  // namespace tokenyard::kernel
