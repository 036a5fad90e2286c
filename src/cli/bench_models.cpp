// `bench models`, and `bench report`, which shows what that saved.

#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "bench/models_bench.h"
#include "cli/bench_flags.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "io/file.h"
#include "io/format.h"
#include "report/html.h"
#include "report/vision.h"

namespace tokenyard {
namespace {

using vision::Network;
using vision::Task;

constexpr int kSmallImage = 64;
constexpr int kSmallBatch = 16;

// Each once, and all of them if the flag is not given.
template <typename Enum>
std::vector<Enum> read_some(const Settings& settings, const std::string& name,
                            std::span<const std::string> names) {
  const std::vector<size_t> given = settings.choices(name, names);
  std::vector<Enum> chosen;
  for (size_t index = 0; index < names.size(); ++index) {
    if (given.empty() || std::ranges::count(given, index) > 0)
      chosen.push_back(static_cast<Enum>(index));
  }
  return chosen;
}

bool wants_paper(const Settings& settings) {
  return settings.choice("preset", std::vector<std::string>{"small", "paper"}) == 1;
}

std::vector<vision::Job> read_jobs(const Settings& settings) {
  const auto size = settings.integer("image-size", vision::kSmallestImage, vision::kLargestImage);
  if (size && *size % vision::kSmallestImage != 0)
    throw Error(fmt::format("--image-size {} is not a multiple of 32", *size), "try 64 or 224");
  std::vector<vision::Job> jobs;
  for (const auto network : read_some<Network>(settings, "network", vision::kNetworks)) {
    for (const auto task : read_some<Task>(settings, "task", vision::kTasks)) {
      vision::Job job = vision::paper_job(network, task);
      if (!wants_paper(settings))
        job = {network, task, kSmallImage, std::min(job.batch_size, kSmallBatch)};
      job.image_size = size.value_or(job.image_size);
      std::vector<int> batch_sizes = {job.batch_size};
      read_list(settings, "batch-size", 1, vision::kLargestBatch, batch_sizes);
      for (const int batch_size : batch_sizes) {
        job.batch_size = batch_size;
        if (std::ranges::count(jobs, job) == 0) jobs.push_back(job);
      }
    }
  }
  return jobs;
}

ModelsSetup read_models_setup(const Settings& settings) {
  ModelsSetup setup{.jobs = read_jobs(settings),
                    .modes = read_some<vision::Mode>(settings, "mode", vision::kModes),
                    .threads = read_threads(settings)};
  if (settings.has("framework"))
    setup.frameworks = read_some<vision::Framework>(settings, "framework", vision::kFrameworks);
  for (const auto place : settings.each_item("device", parse_device)) {
    if (std::ranges::count(setup.devices, place) == 0) setup.devices.push_back(place);
  }
  for (const Gpu& gpu : load_gpus(settings)) {
    if (gpu.measured) setup.profiles.push_back(gpu.id);
  }
  setup.seed = settings.integer("seed", 0, INT32_MAX).value_or(setup.seed);
  setup.steps = settings.integer("steps", 1, 1000).value_or(setup.steps);
  setup.seconds = settings.number("seconds", 0, 3600).value_or(setup.seconds);
  setup.limit_s = settings.number("max-time", 0.1, 1e6).value_or(setup.limit_s);
  if (const auto gib = settings.number("max-memory", 0.01, 1e6)) setup.limit_bytes = *gib * kGiB;
  setup.keeps_memory = settings.boolean("keep-memory").value_or(true);
  setup.sweeps = settings.boolean("sweep").value_or(settings.items("batch-size").size() < 3);
  return setup;
}

// With the GPUs of --gpu that were not measured, and the prices of all.
vision::Comparison comparison_of(vision::Results results, std::vector<vision::Job> jobs,
                                 const Settings& settings, bool checks_prices = true) {
  vision::Question question{load_gpus(settings), std::move(jobs)};
  if (wants_paper(settings) && settings.items("gpu").empty())
    question.absent.push_back(load_gpu("t4"));
  std::erase_if(question.absent, [&](const Gpu& gpu) {
    return gpu.measured && std::ranges::count(results.devices, gpu.name, &vision::Device::name) > 0;
  });
  std::vector<Gpu*> priced;
  for (Gpu& gpu : question.absent) priced.push_back(&gpu);
  for (vision::Device& device : results.devices) {
    if (device.gpu) priced.push_back(&*device.gpu);
  }
  apply_prices(settings, priced, checks_prices);
  question.epoch_samples =
      settings.integer("epoch-samples", 1, INT64_C(1) << 40).value_or(question.epoch_samples);
  return vision::compare(std::move(results), question);
}

void show_comparison(const vision::Comparison& comparison, std::optional<AtomicFile>& page,
                     Console& console) {
  if (page) {
    page->write(models_page(to_json(comparison)));
    page->commit();
  }
  console.report(comparison);
}

vision::Results earlier_results(const std::optional<std::string>& path, Console& console) {
  std::error_code ignored;
  if (!path || !std::filesystem::is_regular_file(*path, ignored) ||
      std::filesystem::is_empty(*path, ignored))
    return {};
  vision::Results earlier = vision::read_results(*path);
  console.note(fmt::format("{} keeps its {}, but for those that are run again", *path,
                           count_of(std::ssize(earlier.measurements), "case")));
  return earlier;
}

void run_bench_models(const Settings& settings, Console& console) {
  check_outputs(settings, {"html", "out"});
  const ModelsSetup setup = read_models_setup(settings);
  const std::optional<std::string> path = settings.text("out");
  const vision::Results earlier = earlier_results(path, console);
  const auto with_earlier = [&](const vision::Results& results) {
    vision::Results all = earlier;
    all.merge(results);
    return comparison_of(std::move(all), {}, settings, false);
  };
  with_earlier({});  // So that a bad flag is refused now.
  const Console::Busy busy(console);
  std::optional<AtomicFile> page;
  if (const auto html = settings.text("html")) page.emplace(*html);
  if (path) const AtomicFile writable(*path);
  const auto save = [&](const vision::Results& so_far) {
    if (path) write_file(*path, to_json(with_earlier(so_far)));
  };
  const vision::Results results = run_models_bench(
      setup, Frameworks(settings.list("python")),
      {progress_to(console), [&](const std::string& text) { console.note(text); }, save});
  show_comparison(with_earlier(results), page, console);
}

void run_bench_report(const Settings& settings, Console& console) {
  check_outputs(settings, {"html"});
  vision::Results results;
  for (const std::string& path : settings.list("results")) {
    if (const int replaced = results.merge(vision::read_results(path)))
      console.note(
          fmt::format("{} replaces {} of earlier files", path, count_of(replaced, "case")));
  }
  const bool names_jobs =
      std::ranges::any_of(std::array{"preset", "network", "task", "image-size", "batch-size"},
                          [&](const char* flag) { return settings.has(flag); });
  if (results.measurements.empty() && settings.items("gpu").empty() && !wants_paper(settings)) {
    throw Error(
        "there is nothing to report",
        "give files from `tokenyard bench models --out`, or GPUs to predict: --gpu t4 a100");
  }
  const bool predicts_more = names_jobs || results.measurements.empty();
  const Console::Busy busy(console);
  std::optional<AtomicFile> page;
  if (const auto html = settings.text("html")) page.emplace(*html);
  show_comparison(
      comparison_of(std::move(results),
                    predicts_more ? read_jobs(settings) : std::vector<vision::Job>(), settings),
      page, console);
}

FlagGroup job_flags() {
  using enum Flag::Kind;
  return {"Networks",
          {{"preset", "NAME",
            "small: 64 × 64 in batches of 16; paper: 224 × 224 and 64, with a T4 [small]"},
           {"network", "NAME", "conv6, vgg16, resnet18 or cyclegan [all]", kList, {"model"}},
           {"task", "NAME", "train or infer [both]", kList},
           {"image-size", "N", "A multiple of 32 [the preset's]"},
           {"batch-size", "N", "One or more [the preset's; 1 for cyclegan]", kList}}};
}

FlagGroup comparison_flags() {
  using enum Flag::Kind;
  return {"Report",
          {{"gpu",
            "GPU",
            "Presets or files to predict for; a present device's saves measuring it",
            kList,
            {},
            true},
           {"gpu-price", "USD", "For an hour: t4=0.35, or cpu=0.1 [its file's]", kList},
           {"epoch-samples", "N", "The images of an epoch [50,000]"},
           {"html", "FILE", "Write a page of charts"}}};
}

}  // namespace

Command bench_models_command() {
  using enum Flag::Kind;
  return {
      "bench models",
      "Time four image networks in PyTorch and TensorFlow, beside their predictions",
      "tokenyard bench models --gpu t4 a100 --out laptop.json --html laptop.html",
      {command_flags({{"out", "FILE", "Add each case to this file, for `bench report`"}}),
       job_flags(),
       {"Running",
        {{"framework", "NAME", "pytorch or tensorflow [those installed]", kList},
         {"mode", "NAME", "eager, or compiled by torch.compile or XLA [both]", kList},
         {"device", "NAME", "cpu, cuda or cuda:N [each kind that is present]", kList},
         {"threads", "N", "Of the CPU [all]"},
         {"steps", "N", "The fewest that a case times [5]"},
         {"seconds", "SECONDS", "It goes on until it has timed this much [2]"},
         {"max-time", "SECONDS", "A case is stopped after this, compiling included [600]"},
         {"max-memory", "X", "And above so many GiB [what is free]"},
         {"sweep", "", "Also train at two other batch sizes, for the largest that fits [on]",
          kSwitch},
         {"keep-memory", "", "Keep a CPU's freed memory, as a GPU's allocator does [on]", kSwitch},
         {"seed", "N", "Of the weights and images [0]"},
         pythons_flag()}},
       comparison_flags()},
      run_bench_models};
}

Command bench_report_command() {
  return {"bench report",
          "Merge the RESULTS of `bench models` from several machines, and predict other GPUs",
          "tokenyard bench report laptop.json server.json --gpu t4 --html report.html\n"
          "  tokenyard bench report --preset paper --gpu t4 l4 a100",
          {command_flags({{"results",
                           "FILE",
                           "From `bench models --out` or --json",
                           Flag::Kind::kList,
                           {},
                           true}}),
           comparison_flags(), job_flags()},
          run_bench_report,
          "results"};
}

}  // namespace tokenyard
