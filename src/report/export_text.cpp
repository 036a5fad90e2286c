#include <fmt/core.h>

#include <map>

#include "astra/text_format.h"
#include "io/format.h"
#include "report/export.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string written_text(const ExportReport& report) {
  const std::vector<std::string>& files = report.workload_files;
  if (report.format == astra::Format::kText)
    return fmt::format("Wrote {} ({})\n", printable(files[0]), text_policy(report.workload));
  return fmt::format("Wrote {}{}, and {} files of settings\n", printable(files.front()),
                     files.size() > 1 ? " to " + printable(files.back()) : "",
                     report.other_files.size());
}

std::string batch_text(const astra::Workload& workload) {
  const astra::Training& training = workload.training;
  std::string text = count_of(training.batch_size, "sample");
  if (workload.sequence_length) text += " of " + count_of(*workload.sequence_length, "token");
  text += " on each replica";
  if (training.micro_batches > 1)
    text += fmt::format(", in {} micro-batches", training.micro_batches);
  return text;
}

std::string passes_text(const astra::Workload& workload) {
  using astra::Layer;
  TextTable table("lrl");
  table.add({"Pass", "Compute", "Collectives, with the bytes that a GPU puts in"});
  const auto add = [&](const char* title, auto pass_of) {
    double seconds = 0;
    std::map<astra::Collective, std::pair<int, double>> sums;
    for (const Layer& layer : workload.layers) {
      const astra::Pass pass = pass_of(layer);
      seconds += pass.work.seconds;
      if (!pass.message) continue;
      ++sums[pass.message.collective].first;
      sums[pass.message.collective].second += pass.message.bytes;
    }
    std::vector<std::string> messages;
    messages.reserve(sums.size());
    for (const auto& [collective, sum] : sums) {
      messages.push_back(fmt::format("{} × {}, {} in all", sum.first, name_of(collective),
                                     bytes_text(sum.second)));
    }
    if (seconds > 0 || !sums.empty())
      table.add({title, seconds > 0 ? duration_text(seconds) : "", join(messages, "; ")});
  };
  add("Weights, twice", [](const Layer& layer) { return astra::Pass{.message = layer.gather}; });
  add("Forward", [](const Layer& layer) { return layer.forward; });
  add("Input gradient", [](const Layer& layer) { return layer.input_gradient; });
  add("Weight gradient", [](const Layer& layer) { return layer.weight_gradient; });
  add("Update", [](const Layer& layer) { return astra::Pass{layer.update}; });
  return fmt::format("\nOver {}{}:\n{}", count_of(std::ssize(workload.layers), "layer"),
                     workload.training.micro_batches > 1 ? ", for one micro-batch" : "",
                     table.render());
}

}  // namespace

std::string to_text(const ExportReport& report) {
  const astra::Workload& workload = report.workload;
  const astra::Training& training = workload.training;
  TextTable table("ll");
  table.add({"Model", fmt::format("{}, {} parameters in {}", workload.name,
                                  parameters_text(workload.parameters), name_of(training.type))});
  table.add({"GPUs", fmt::format("{} × {}: {}", with_commas(training.gpus()), training.gpu.name,
                                 training.describe())});
  table.add({"Batch", batch_text(workload)});
  table.add({"Iteration", fmt::format("about {} by the cost model, {} of it compute",
                                      duration_text(report.estimate.iteration_s),
                                      duration_text(report.estimate.compute_s))});
  std::string text = written_text(report) + table.render() + passes_text(workload);
  if (report.format == astra::Format::kChakra) {
    text += "\nRun it with:";
    for (const std::string& word : report.command)
      text += (&word == report.command.data() ? "\n  " : " \\\n    ") + printable(shell_word(word));
    text +=
        "\nEvery rank must print \"sys[N] finished\": ASTRA-sim also exits with 0 when it is "
        "stuck.\n";
  } else if (training.gpus() > 1) {
    text += fmt::format("\nGive ASTRA-sim a network of {} NPUs{}.\n", training.gpus(),
                        text_policy(workload) == "HYBRID_DATA_MODEL"
                            ? fmt::format(", with {} in its first dimension", training.tp)
                            : "");
  }
  return text;
}

}  // namespace tokenyard
