#include "astra/export.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/graph_flags.h"
#include "report/export.h"

namespace tokenyard {
namespace {

namespace fs = std::filesystem;
using astra::Training;
using enum Flag::Kind;

constexpr int64_t kMaxTrainingBatch = 1 << 24;
constexpr int kMicroBatchesPerStage = 4;  // The pipeline then idles for under a fifth of its time.

constexpr const char* kQuantizedNote =
    "the weights are quantized, and are trained in bf16; see --dtype";

astra::Destination read_destination(const Settings& settings) {
  const auto format = settings.choice("format", std::vector<std::string>{"astra-text", "chakra"});
  if (!format) {
    throw Error("no format is given",
                "add --format chakra for ASTRA-sim 2, or --format astra-text for ASTRA-sim 1");
  }
  astra::Destination destination{static_cast<astra::Format>(*format),
                                 settings.text("out").value_or("")};
  if (destination.path.empty())
    throw Error("no destination is given",
                "add --out PATH: a file, or a prefix for Chakra's files");
  if (destination.path == "-")
    throw Error("--out cannot be standard output, where the summary goes", "name a file");
  for (const char* name : {"model", "times", "gpu", "profile", "config"})
    std::ranges::copy(settings.list(name), std::back_inserter(destination.inputs));
  return destination;
}

std::optional<NumberType> read_training_type(const Settings& settings) {
  using enum NumberType;
  constexpr std::array kTypes = {kF32, kBf16, kF16, kFp8, kF32, kBf16, kF16};
  const auto index = settings.choice(
      "dtype",
      std::vector<std::string>{"fp32", "bf16", "fp16", "fp8", "float32", "bfloat16", "float16"});
  return index ? std::optional(kTypes[*index]) : std::nullopt;
}

// A divisor of the batch that keeps every stage busy, if there is one.
int usual_micro_batches(const Training& training) {
  if (training.pp == 1) return 1;
  int count = kMicroBatchesPerStage * training.pp;
  while (training.batch_size % count != 0) --count;
  while (count < training.batch_size && (count < training.pp || training.batch_size % count != 0))
    ++count;
  return count;
}

Training read_training(const Settings& settings, int64_t usual_batch, NumberType usual_type) {
  const std::vector<Gpu> gpus = read_gpus(settings);
  if (gpus.size() != 1) throw Error("export needs one GPU to time layers on", "add --gpu h100");
  const auto size = [&](const char* name, int fallback) {
    return static_cast<int>(settings.integer(name, 1, Training::kMaxGpus).value_or(fallback));
  };
  Training t{gpus[0], astra::training_coefficients(*read_profile(settings), gpus[0])};
  t.type = read_training_type(settings).value_or(usual_type);
  t.tp = size("tp", 1);
  t.pp = size("pp", 1);
  t.ep = size("ep", 1);
  t.dp = size("dp", t.ep / std::gcd(t.ep, t.tp));
  t.sharded = settings.boolean("fsdp").value_or(false);
  t.batch_size = settings.integer("batch-size", 1, kMaxTrainingBatch).value_or(usual_batch);
  t.micro_batches = size("micro-batches", usual_micro_batches(t));
  t.schedule = static_cast<astra::Schedule>(
      settings.choice("schedule", std::vector<std::string>{"1f1b", "gpipe"}).value_or(0));
  return t;
}

// A workload, with the notes on its model that the user has seen, and the files that hold it.
struct Translation {
  astra::Workload workload;
  std::vector<std::string> notes;
  std::vector<std::string> files;
};

Translation translate_graph(const Settings& settings, Console& console) {
  const Graph graph = read_graph(settings, console);
  Translation result{.notes = graph.notes};
  const fs::path folder = fs::path(*settings.text("model")).parent_path();
  for (const std::string& name : graph.data_files) result.files.push_back(folder / name);

  const double width = graph.parameters() > 0 ? graph.weight_bytes() / graph.parameters() : 4;
  if (width < 2 && !settings.has("dtype")) console.note(result.notes.emplace_back(kQuantizedNote));
  const bool half = width >= 2 && std::ranges::count(graph.tensors, "float16", &Tensor::type) > 0;
  const NumberType type = width > 3 ? NumberType::kF32
                          : half    ? NumberType::kF16
                                    : NumberType::kBf16;
  result.workload = astra::make_workload(graph, read_training(settings, graph.batch, type),
                                         settings.text("times"));
  return result;
}

Translation translate_model(const Settings& settings, Console& console) {
  const auto model = read_model(settings, console);
  const auto length = settings.integer("seq-len", 1, kMaxRequestTokens);
  if (!length)
    throw Error("a language model's work depends on its samples' length", "add --seq-len 4096");
  for (const char* name : {"dim", "batch-axis"}) {
    if (settings.has(name))
      throw Error(settings.origin(name) + " is for ONNX files", "use --batch-size and --seq-len");
  }
  Translation result{.notes = model->notes};
  std::error_code ignored;  // Only a checkpoint's folder has any.
  for (const auto& entry : fs::directory_iterator(*settings.text("model"), ignored)) {
    const fs::path& path = entry.path();
    if (path.filename() == "config.json" || path.extension() == ".gguf" ||
        path.extension() == ".safetensors") {
      result.files.push_back(path);
    }
  }

  if (*length > model->max_length) {
    console.note(result.notes.emplace_back(
        fmt::format("--seq-len is above the model's own limit of {}", model->max_length)));
  }
  if (standard_format(model->weight_type()).bits < 16 && !settings.has("dtype"))
    console.note(result.notes.emplace_back(kQuantizedNote));
  result.workload = astra::make_workload(
      *model, *length, read_training(settings, 1, NumberType::kBf16), settings.text("times"));
  return result;
}

void run_export(const Settings& settings, Console& console) {
  astra::Destination destination = read_destination(settings);
  Translation translation = names_onnx(settings) ? translate_graph(settings, console)
                                                 : translate_model(settings, console);
  std::ranges::copy(translation.files, std::back_inserter(destination.inputs));
  ExportReport report;
  {
    const Console::Busy busy(console);
    const auto on_file = [&](int done, int all) {
      console.progress(fmt::format("writing rank {} of {}", done + 1, all));
    };
    report = {astra::write_workload(std::move(translation.workload), destination, on_file),
              translation.notes};
  }
  for (const std::string& note : report.workload.notes)
    console.note(report.notes.emplace_back(note));
  console.report(report);
}

FlagGroup training_flags() {
  return {
      "Training",
      {{"gpu", "GPU", "A preset or a TOML file", kValue, {}, true},
       {"dp",
        "N",
        "Data-parallel replicas, each with --batch-size samples [1, or what --ep needs]",
        kValue,
        {"data-parallel-size"}},
       {"fsdp", "", "Shard weights, gradients and updates over those replicas (ZeRO-3)", kSwitch},
       {"tp", "N", "GPUs that split each matrix [1]", kValue, {"tensor-parallel-size"}},
       {"pp", "N", "Pipeline stages; Chakra only [1]", kValue, {"pipeline-parallel-size"}},
       {"ep",
        "N",
        "Sets that the experts are dealt out to; Chakra only [1]",
        kValue,
        {"expert-parallel-size"}},
       {"micro-batches", "N", "Parts of a replica's batch [about 4 a stage with --pp, else 1]"},
       {"schedule", "NAME", "The pipeline's order: 1f1b or gpipe [1f1b]"},
       {"dtype", "TYPE", "fp32, bf16, fp16 or fp8 [an ONNX file's own, else bf16]"},
       {"times", "FILE", "A table of measured times by layer [the cost model's]", kValue, {}, true},
       profile_flag()}};
}

}  // namespace

Command export_command() {
  return {
      "export",
      "Write an iteration of training a MODEL as a workload for ASTRA-sim",
      "tokenyard export resnet50.onnx --format astra-text --batch-size 32 --gpu h100 --dp 8 "
      "--out resnet50.txt\n"
      "  tokenyard export mixtral-8x7b --format chakra --batch-size 8 --seq-len 4096 --gpu h100 "
      "--dp 8 --ep 8 --pp 4 --out traces/mixtral",
      {command_flags({{"model",
                       "MODEL",
                       "An ONNX file, or any language model that inspect reads",
                       kValue,
                       {},
                       true},
                      {"format", "NAME", "astra-text for ASTRA-sim 1, or chakra for ASTRA-sim 2"},
                      {"out", "PATH", "The text file, the prefix of Chakra's files, or a folder"}}),
       graph_flags(), training_flags()},
      run_export,
      "model"};
}

}  // namespace tokenyard
