#include "report/device_bench.h"

#include <fmt/format.h>

#include "io/format.h"
#include "report/json_values.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string products_text(const DeviceBench& bench) {
  std::vector<std::string> heading = {"Rows × inputs × outputs"};
  std::vector<std::array<int, 3>> shapes;
  for (const DeviceBench::Product& product : bench.products) {
    if (std::ranges::count(heading, product.type) == 0) heading.push_back(product.type);
    if (std::ranges::count(shapes, product.shape) == 0) shapes.push_back(product.shape);
  }
  TextTable table("l" + std::string(heading.size() - 1, 'r'));
  table.add(heading);
  for (const auto& shape : shapes) {
    std::vector<std::string> cells(heading.size(), "-");
    cells[0] = fmt::format("{}", fmt::join(shape, " × "));
    for (const DeviceBench::Product& product : bench.products) {
      if (product.shape == shape)
        cells[std::ranges::find(heading, product.type) - heading.begin()] =
            rounded(product.flops / 1e12);
    }
    table.add(cells);
  }
  return table.render();
}

}  // namespace

std::string to_text(const DeviceBench& bench) {
  const Gpu& gpu = bench.gpu;
  const char* link = gpu.is_cpu()            ? "between cores"
                     : gpu.gpus_per_node > 1 ? "to the next GPU"
                                             : "to the host";
  std::string text = fmt::format(
      "{}: {} TFLOPS in 16 bits and {} in 32, with {} at {} GB/s\n"
      "  A launch takes {} µs. The link {} carries {} GB/s, after {} µs.\n",
      printable(gpu.name), rounded(gpu.bf16_flops / 1e12), rounded(gpu.fp32_flops / 1e12),
      bytes_text(gpu.memory_bytes), rounded(gpu.memory_bytes_per_s / 1e9),
      rounded(gpu.launch_s * 1e6), link, rounded(gpu.link.bytes_per_s / 1e9),
      rounded(gpu.link.latency_s * 1e6));
  if (bench.pytorch_version)
    text += fmt::format("  The operators of PyTorch {} were timed too.\n", *bench.pytorch_version);
  text += "\nMatrix products, in TFLOPS:\n" + products_text(bench);
  return text + (bench.path ? fmt::format("\nGive --gpu {} to any command.\n",
                                          printable(shell_word(*bench.path)))
                            : "\nAdd --out FILE.toml for a file that --gpu takes.\n");
}

std::string to_json(const DeviceBench& bench) {
  const Gpu& gpu = bench.gpu;
  Json json = {{"name", gpu.name},
               {"family", gpu.family},
               {"price_per_hour", gpu.price_per_hour},
               {"memory_gib", gpu.memory_bytes / kGiB},
               {"memory_gb_per_s", gpu.memory_bytes_per_s / 1e9},
               {"bf16_tflops", gpu.bf16_flops / 1e12},
               {"fp32_tflops", gpu.fp32_flops / 1e12},
               {"fp8_tflops", gpu.fp8_flops / 1e12},
               {"int8_tflops", gpu.int8_flops / 1e12},
               {"launch_us", gpu.launch_s * 1e6},
               {"link_gb_per_s", gpu.link.bytes_per_s / 1e9},
               {"link_latency_us", gpu.link.latency_s * 1e6},
               {"pytorch_version", or_null(bench.pytorch_version)},
               {"path", or_null(bench.path)},
               {"products", Json::array()}};
  for (const DeviceBench::Product& product : bench.products) {
    json["products"].push_back({{"dtype", product.type},
                                {"rows", product.shape[0]},
                                {"inputs", product.shape[1]},
                                {"outputs", product.shape[2]},
                                {"tflops", product.flops / 1e12}});
  }
  return dump(json) + "\n";
}

}  // namespace tokenyard
