#include "bench/device_bench.h"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "io/format.h"
#include "io/json.h"
#include "vision/regression.h"

namespace tokenyard {
namespace {

constexpr const char* kCpuProbe = "tokenyard-bench-device";
constexpr const char* kCudaProbe = "tokenyard-bench-device-cuda";
constexpr double kProbeShare = 0.4;        // Of the time; PyTorch's operators get the rest.
constexpr double kThreadHourPrice = 0.04;  // About a cloud's, on demand.

void run_probe(const DeviceSetup& setup, DeviceBench& bench) {
  const auto program = find_benchmark(setup.cuda_index ? kCudaProbe : kCpuProbe);
  if (!program && setup.cuda_index) {
    throw Error("this build has no CUDA back end",
                "install the CUDA toolkit and build Tokenyard from source, or give --device cpu");
  }
  if (!program)
    throw Error(std::string(kCpuProbe) + " is not installed", "install Tokenyard again");
  const nlohmann::json found =
      run_benchmark({*program, std::to_string(setup.cuda_index.value_or(setup.threads)),
                     std::to_string(kProbeShare * setup.seconds)},
                    "the probe needs 1 GiB of free memory");
  std::map<std::string, double> rates;
  for (const nlohmann::json& trial : found.at("trials")) {
    rates[trial.at("trial")] = trial.at("per_s");
    if (trial.contains("shape"))
      bench.products.push_back({trial.at("trial"), trial.at("shape"), trial.at("per_s")});
  }
  Gpu& gpu = bench.gpu;
  gpu.name = found.at("name");
  gpu.family = found.at("family");
  gpu.memory_bytes = found.at("memory_bytes");
  gpu.memory_bytes_per_s = rates["memory"];
  gpu.bf16_flops = std::max(bench.best_flops("bf16"), bench.best_flops("fp16"));
  gpu.fp32_flops = std::max(bench.best_flops("fp32"), bench.best_flops("tf32"));
  gpu.fp8_flops = bench.best_flops("fp8");
  gpu.int8_flops = bench.best_flops("int8");
  gpu.gpus_per_node = found.at("count");
  gpu.link = {rates["link"], ratio(1, rates["link_hop"])};
  gpu.launch_s = ratio(1, rates["launch"]);
  gpu.new_page_bytes_per_s = rates["new_pages"];
}

// Errors count as shares of a time, so that small calls fix the cost of a call.
std::shared_ptr<const OperatorCosts> fit_operators(const nlohmann::json& samples) {
  const auto fit = [&](size_t kind, const char* key) {
    std::vector<std::vector<double>> rows;
    for (const nlohmann::json& sample : samples) {
      if (sample.at("kind") != kOperatorClassNames[kind] || !sample.contains(key)) continue;
      const OperatorCall call{static_cast<OperatorClass>(kind), sample.at("flops"),
                              sample.at("values"), sample.at("weights"), sample.at("channels")};
      rows.emplace_back();
      for (const double term : call.terms())
        rows.back().push_back(term / (1e6 * sample[key].get<double>()));
    }
    CostTerms micros{};
    if (!rows.empty()) std::ranges::copy(vision::fit_nonnegative(rows), micros.begin());
    return micros;
  };
  const auto costs = std::make_shared<OperatorCosts>();
  for (size_t kind = 0; kind < kOperatorClassNames.size(); ++kind) {
    costs->infer[kind] = fit(kind, "infer_s");
    costs->train[kind] = fit(kind, "train_s");
  }
  return costs;
}

void time_operators(const DeviceSetup& setup, const Frameworks& frameworks, DeviceBench& bench) {
  if (!frameworks.has(vision::Framework::kPyTorch))
    throw Error("no Python here has it", "pip install torch numpy, or name one with --python");
  std::vector<std::string> words = frameworks.operator_timer();
  words.push_back(fmt::format("--threads={}", setup.threads));
  words.push_back(fmt::format("--seconds={}", (1 - kProbeShare) * setup.seconds));
  if (setup.cuda_index) words.push_back(fmt::format("--gpu={}", *setup.cuda_index));
  const nlohmann::json found = run_benchmark(words, "check that it can use this device");
  bench.pytorch_version = printable(found.at("version").get<std::string>());
  bench.gpu.operators = fit_operators(found.at("samples"));
}

double usual_price(const DeviceSetup& setup, DeviceBench& bench) {
  const bool known = !setup.cuda_index || is_gpu_preset(bench.gpu.name);
  const double price = !setup.cuda_index ? kThreadHourPrice * setup.threads
                       : known           ? load_gpu(bench.gpu.name).price_per_hour
                                         : 0;
  bench.notes.push_back(known ? fmt::format("{} is taken to cost {} an hour; see --gpu-price",
                                            bench.gpu.name, dollars(price))
                              : bench.gpu.name + " has no price; see --gpu-price");
  return price;
}

}  // namespace

double DeviceBench::best_flops(const std::string& type) const {
  double best = 0;
  for (const Product& product : products) {
    if (product.type == type) best = std::max(best, product.flops);
  }
  return best;
}

// JSON's strings are TOML's.
std::string DeviceBench::file_text() const {
  std::string text = fmt::format(
      "# Written by `tokenyard bench device`.\nversion = {}\nname = {}\nfamily = {}\nmeasured = "
      "true\n",
      Gpu::kFileVersion, json_string(gpu.name), json_string(gpu.family));
  const std::pair<const char*, double> figures[] = {
      {"price_per_hour", gpu.price_per_hour},
      {"memory_gib", gpu.memory_bytes / kGiB},
      {"memory_gb_per_s", gpu.memory_bytes_per_s / 1e9},
      {"bf16_tflops", gpu.bf16_flops / 1e12},
      {"fp32_tflops", gpu.fp32_flops / 1e12},
      {"fp8_tflops", gpu.fp8_flops / 1e12},
      {"int8_tflops", gpu.int8_flops / 1e12},
      {"gpus_per_node", gpu.gpus_per_node},
      {"threads", threads},
      {"link_gb_per_s", gpu.link.bytes_per_s / 1e9},
      {"link_latency_us", gpu.link.latency_s * 1e6},
      {"launch_us", gpu.launch_s * 1e6},
      {"new_page_gb_per_s", gpu.new_page_bytes_per_s / 1e9}};
  for (const auto& [key, value] : figures) {
    if (value > 0) text += fmt::format("{} = {:.4g}\n", key, std::max(value, 1e-4));
  }
  if (!gpu.operators) return text;
  text += fmt::format(
      "\n# PyTorch {}'s operators in fp32: microseconds for a call, a GFLOP, a GFLOP of padding,\n"
      "# a megabyte of inputs and outputs, and a megabyte of weights.\n",
      pytorch_version.value_or(""));
  for (const bool trains : {false, true}) {
    text += trains ? "\n[pytorch.train]\n" : "[pytorch.infer]\n";
    for (size_t kind = 0; kind < kOperatorClassNames.size(); ++kind) {
      text += fmt::format(
          "{} = [{:.4g}]\n", kOperatorClassNames[kind],
          fmt::join((trains ? gpu.operators->train : gpu.operators->infer)[kind], ", "));
    }
  }
  return text;
}

bool has_nvidia_driver() {
  std::error_code ignored;  // The second is Windows' subsystem's.
  return std::filesystem::exists("/dev/nvidiactl", ignored) ||
         std::filesystem::exists("/dev/dxg", ignored);
}

bool can_measure_cuda() { return find_benchmark(kCudaProbe).has_value(); }

DeviceBench run_device_bench(const DeviceSetup& setup, const Frameworks* frameworks,
                             const BenchProgress& progress) {
  DeviceBench bench{.threads = setup.cuda_index ? 0 : setup.threads};
  progress("Timing matrix products, memory, launches and the link");
  run_probe(setup, bench);
  if (frameworks) {
    progress("Timing PyTorch's operators");
    try {
      time_operators(setup, *frameworks, bench);
    } catch (const Error& error) {
      bench.notes.push_back(fmt::format(
          "PyTorch's operators are left out, so predictions of networks will be rough: {}; {}",
          error.what(), error.hint()));
    }
  }
  bench.gpu.price_per_hour =
      setup.price_per_hour ? *setup.price_per_hour : usual_price(setup, bench);
  bench.gpu.name = setup.name.value_or(bench.gpu.name);
  // What is reported is then what a reader of the file gets.
  bench.gpu = parse_gpu(bench.file_text(), bench.gpu.name);
  return bench;
}

}  // namespace tokenyard
