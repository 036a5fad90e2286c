#include "report/kernel.h"

#include <fmt/core.h>

#include "base/text.h"
#include "io/format.h"
#include "lab/conversation.h"
#include "report/document.h"
#include "report/lab_json.h"

namespace tokenyard {
namespace {

using kernel::Finding;

std::string as_one_line(std::string text) {
  std::ranges::replace(text, '\n', ' ');
  return std::string(trim(text));
}

// A peer begins by printing what it is.
std::string title_of_peer(const Finding& peer) {
  if (peer.name == "start") return "the starting kernel";
  return peer.is_right() ? std::string(split(trim(peer.log), '\n').front()) : peer.name;
}

std::string fault_of_peer(const Finding& peer) {
  return peer.is_right()
             ? ""
             : peer.reason + (peer.verdict == "crashed"
                                  ? ": " + std::string(split(trim(peer.log), '\n').back())
                                  : "");
}

// Nothing, where the kernel was not timed.
std::optional<double> billions_per_second(double amount, const Finding& own) {
  return own.ms > 0 && amount > 0 ? std::optional(amount / own.ms / 1e6) : std::nullopt;
}

std::vector<std::string> remarks_on(const KernelReport& report, const lab::Candidate& step) {
  std::vector<std::string> texts;
  for (const lab::Remark& remark : report.remarks) {
    if (remark.candidate == step.id) texts.push_back(remark.role + ": " + remark.text);
  }
  return texts;
}

void add_kernel_speed(const KernelReport& report, Document& page) {
  const kernel::Task& task = report.task;
  const auto& [own, peers, resources, sanitizer, library] = report.outcome.examination;
  const auto gflops = billions_per_second(task.operations.at(task.shape), own);
  page.paragraph(fmt::format(
      "The kernel for {} is right, and takes {} ms at {} in {}: {}, on {}{}.", task.name,
      rounded(own.ms), task.describe(task.shape), task.dtype,
      gflops ? rounded(*gflops) + " GFLOP/s"
             : rounded(billions_per_second(task.bytes_at(task.shape), own).value_or(0)) + " GB/s",
      report.machine.device,
      task.is_cuda() ? "" : " with " + count_of(report.machine.threads, "thread")));
  Document::Rows rows = {{"Timed in turns with", "ms", "Our speed over its"}};
  for (const Finding& peer : peers) {
    if (peer.is_right())
      rows.push_back(
          {title_of_peer(peer), rounded(peer.ms), fmt::format("{:.2f}x", peer.ms / own.ms)});
  }
  if (rows.size() > 1) page.table("lrr", rows);
  page.item(
      fmt::format("Times are medians of {}. The reference checked {} of the rows of one, some of "
                  "every other, and {}.",
                  count_of(own.calls, "call"), percent(own.share_checked),
                  count_of(std::ssize(task.edges), "edge shape")));
  for (const Finding& peer : peers) {
    if (!peer.is_right())
      page.item(fmt::format("{} is left out: {}.", peer.name, fault_of_peer(peer)));
  }
  if (report.machine.libraries.empty() && !task.peers.empty())
    page.item("No peer was timed. They need numpy or PyTorch: see --python.");
  if (!sanitizer.empty()) page.item("compute-sanitizer: " + sanitizer + ".");
}

Document kernel_summary(const KernelReport& report) {
  const auto& [winner, found] = report.outcome;
  const std::string name = report.task.name, arch = report.machine.arch;
  Document page;
  if (!winner) {
    page.paragraph(fmt::format("No kernel for {} is right.", name));
    if (!report.steps.empty())
      page.item(fmt::format("The last is {}: {}", report.steps.back().result.summary,
                            report.steps.back().result.fault));
  } else if (!found.kernel.is_right()) {
    page.paragraph(fmt::format("The kernel for {} compiles for sm_{}, and is not checked: {}.",
                               name, arch, found.kernel.reason));
  } else if (report.machine.is_emulated) {
    page.paragraph(
        fmt::format("The kernel for {} compiles for sm_{}, and is right on the CPU emulator at {}. "
                    "It has not run on a GPU, so its speed is unknown.",
                    name, arch, count_of(std::ssize(report.task.edges), "edge shape")));
  } else {
    add_kernel_speed(report, page);
  }
  if (winner && found.kernel.is_right())
    page.item(fmt::format("Its largest relative error is {:.2g}, where {:.2g} is allowed.",
                          found.kernel.error, report.task.tolerance));
  if (const auto& used = found.resources)
    page.item(fmt::format("It has {} registers for a thread, and spills {} bytes.", used->registers,
                          used->spill_bytes));
  if (winner)
    page.item(fmt::format("It is from step {} of {}: {}", winner->id, report.steps.back().id,
                          lab::clipped(as_one_line(winner->hypothesis), 120)));
  for (const lab::Candidate& each : report.steps) {
    if (winner && each.id != winner->id && each.author == "start" && !kernel::is_right(each))
      page.item(fmt::format("{} It is {}.", each.hypothesis, each.result.summary));
  }
  if (!report.ending.empty()) {
    const lab::Costs& costs = report.costs;
    page.item(fmt::format(
        "The model had {} ({} failed), with {} tokens in and {} out. It ended: {}.",
        count_of(costs.calls, "call"), costs.failed_calls, with_commas(costs.prompt_tokens),
        with_commas(costs.completion_tokens), report.ending));
  }
  if (!winner) return page;
  page.heading("To build and check it again");
  std::vector<std::string> words = {"make", "-C", report.folder / "harness"};
  words.insert(words.end(), report.machine.make_variables.begin(),
               report.machine.make_variables.end());
  if (report.machine.is_emulated && found.kernel.is_right()) words.emplace_back("emulate");
  page.command(shell_line(words));
  return page;
}

Json kernel_steps_json(const KernelReport& report) {
  Json steps = Json::array();
  for (const lab::Candidate& each : report.steps) {
    Json step = candidate_json(each);
    step.update({{"result", each.result.summary},
                 {"fault", text_or_null(each.result.fault)},
                 {"remarks", remarks_on(report, each)}});
    steps.push_back(step);
  }
  return steps;
}

}  // namespace

std::string to_text(const KernelReport& report) {
  Document page = kernel_summary(report);
  const std::string source =
      report.outcome.winner
          ? fmt::format("The kernel is {}. ", (report.folder / report.task.kernel_file()).string())
          : "";
  page.paragraph(
      fmt::format("{}Each step is in {}.", source, (report.folder / "report.md").string()));
  return page.text();
}

std::string to_markdown(const KernelReport& report) {
  Document page = kernel_summary(report);
  page.heading("Each step");
  Document::Rows rows = {{"Step", "From", "By", "Change", "Result", "Fault and remarks"}};
  for (const lab::Candidate& each : report.steps) {
    rows.push_back({std::to_string(each.id), each.parent ? std::to_string(each.parent) : "",
                    each.author, as_one_line(each.hypothesis), each.result.summary,
                    as_one_line(each.result.fault + "\n" + join(remarks_on(report, each), "\n"))});
  }
  page.table("rrllll", rows);
  return page.markdown();
}

std::string to_json(const KernelReport& report) {
  const kernel::Task& task = report.task;
  const auto& [winner, found] = report.outcome;
  const Finding& own = found.kernel;
  const auto if_right = [](const Finding& of, double figure) {
    return of.is_right() && figure > 0 ? Json(figure) : Json();
  };
  const auto file = [&](bool is_there, const char* name) {
    return is_there ? Json((report.folder / name).string()) : Json();
  };
  Json shape = Json::object(), peers = Json::object();
  for (size_t i = 0; i < task.sizes.size(); ++i) shape[task.sizes[i]] = task.shape[i];
  for (const Finding& peer : found.others) {
    peers[peer.name] = {{"title", title_of_peer(peer)},
                        {"ms", if_right(peer, peer.ms)},
                        {"speedup", if_right(peer, ratio(peer.ms, own.ms))},
                        {"fault", text_or_null(fault_of_peer(peer))}};
  }
  return dump({{"task", task.name},
               {"target", task.target},
               {"dtype", task.dtype},
               {"shape", shape},
               {"device", report.machine.device},
               {"arch", text_or_null(report.machine.arch)},
               {"verdict", winner ? own.verdict : "none"},
               {"step", winner ? Json(winner->id) : Json()},
               {"source", file(winner.has_value(), task.kernel_file())},
               {"library", file(!found.library.empty(), "kernel.so")},
               {"harness", file(true, "harness")},
               {"report", file(true, "report.md")},
               {"ms", if_right(own, own.ms)},
               {"gflops", or_null(billions_per_second(task.operations.at(task.shape), own))},
               {"gb_per_s", or_null(billions_per_second(task.bytes_at(task.shape), own))},
               {"error", own.is_right() ? Json(own.error) : Json()},
               {"tolerance", task.tolerance},
               {"registers", found.resources ? Json(found.resources->registers) : Json()},
               {"spill_bytes", found.resources ? Json(found.resources->spill_bytes) : Json()},
               {"sanitizer", text_or_null(found.sanitizer)},
               {"peers", peers},
               {"steps", kernel_steps_json(report)},
               {"ending", text_or_null(report.ending)},
               {"costs", costs_json(report.costs)}}) +
         "\n";
}

}  // namespace tokenyard
