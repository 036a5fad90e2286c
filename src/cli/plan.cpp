#include "base/text.h"
#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/workload_flags.h"
#include "io/file.h"
#include "io/format.h"
#include "launch/launch.h"
#include "report/html.h"
#include "report/json.h"
#include "report/request_columns.h"
#include "report/text.h"
#include "sim/capacity.h"

namespace tokenyard {
namespace {

Fixed read_fixed(const Settings& settings, const char* replicas) {
  const auto number = [&](const char* name) {
    return std::optional<int>(settings.integer(name, 1, INT32_MAX));
  };
  return {read_layout_filter(settings), number("max-num-seqs"), number("max-num-batched-tokens"),
          number(replicas), settings.boolean("overlap")};
}

// A count of replicas, or DWDP, means nothing for a fleet that may or may not have pools.
PlanQuestion::Pools read_pools(const Settings& settings) {
  using enum PlanQuestion::Pools;
  const auto choice =
      settings.choice("pools", std::vector<std::string>{"compare", "never", "always"});
  if (choice) {
    const auto pools = static_cast<PlanQuestion::Pools>(*choice);
    if (pools != kWithout || !asks_for_pools(settings)) return pools;
    throw Error("--pools never leaves nothing for the --prefill flags to describe",
                "leave one of them out");
  }
  if (asks_for_pools(settings)) return kWith;
  return settings.has("replicas") || settings.has("dwdp") ? kWithout : kCompare;
}

PlanQuestion read_question(const Settings& settings, Console& console) {
  PlanQuestion question;
  const auto model = read_model(settings, console);
  const auto profile = read_profile(settings);
  for (const Gpu& gpu : read_gpus(settings)) {
    Fleet& fleet = question.fleets.emplace_back(read_fleet(settings, model, gpu, profile));
    fleet.prefill.reset();
    fleet.deployment.role = Role::kBoth;
  }
  if (question.fleets.empty())
    throw Error("no GPU is given", "try --gpu h100, --gpu h100,h200 or --gpu all");
  if (read_policies(settings).size() > 1)
    throw Error("plan takes one policy", "simulate compares several");

  note_idle_flags(settings, question.fleets.front().deployment, model->expert_count() > 0,
                  model->expert_count() > 0, console);
  question.fixed = read_fixed(settings, "replicas");
  question.prefill = read_fixed(prefill_settings(settings), "prefill-replicas");
  question.pools = read_pools(settings);
  question.margin = settings.number("margin", 0, 3).value_or(question.margin);
  question.workload = read_workload(settings, console);
  question.total_gpus = settings.integer("total-gpus", 1, 100'000);
  question.attainment = settings.number("attainment", 0.01, 1).value_or(question.attainment);
  question.threads = read_threads(settings);
  return question;
}

// The search keeps no records, so the winner runs once more.
RequestColumns requests_of(const Run& run) {
  RequestColumns requests(run.workload.classes);
  simulate(run.fleet, run.workload,
           {.on_request = [&](const RequestRecord& record) { requests.add(record); }});
  return requests;
}

void save_scripts(const Run& best, const Settings& settings, const std::string& folder,
                  Console& console) {
  LaunchOptions options{*settings.text("model"),
                        settings.parsed("quantization", parse_quantization)};
  try {
    if (!best.fleet.pooled()) options.capacity = measure_capacity(best.fleet, best.workload);
  } catch (const Error& error) {
    console.note(std::string("there are no manifests for Kubernetes: ") + error.what());
  }
  const LaunchFiles launch = launch_files(best.fleet, best.workload, options);
  save_launch_files(launch, folder);
  console.notes(launch.notes);
  console.note("the launch files are in " + printable(folder) + "; start with README.md");
}

void run_plan(const Settings& settings, Console& console) {
  check_outputs(settings, {"html"});
  PlanReport report{read_question(settings, console)};
  const Console::Busy busy(console);
  std::optional<AtomicFile> page;
  if (const auto path = settings.text("html")) page.emplace(*path);
  report.question.on_progress = [&](int count) { console.progress(count_of(count, "simulation")); };
  report.plan = plan(report.question);
  for (const Run& candidate : report.plan.candidates) {
    report.reproductions.push_back({fleet_arguments(candidate.fleet, settings),
                                    workload_arguments(candidate.workload, settings)});
  }
  if (page) {
    page->write(plan_page(report));
    page->commit();
  }
  if (report.plan.obstacle) {
    if (console.wants(Console::Form::kJson)) console.print(Console::Form::kJson, to_json(report));
    throw Error(*report.plan.obstacle);
  }
  const Run& best = report.plan.candidates.front();
  if (console.wants(Console::Form::kRequests)) console.keep(requests_of(best));
  console.report(report);
  if (const auto folder = settings.text("save-dir")) save_scripts(best, settings, *folder, console);
}

}  // namespace

Command plan_command() {
  return {
      "plan",
      "Find the cheapest fleet for a load, or the most that some GPUs can serve",
      "tokenyard plan --model deepseek-r1 --gpu h200 --input-len 4000 --output-len 500 \\\n"
      "    --request-rate 20 --ttft 2000 --tpot 50",
      {command_flags(
           {{"total-gpus", "N", "Find the highest goodput on at most this many GPUs"},
            {"attainment", "X", "The share of each class that must meet its objectives [0.9]"},
            {"margin", "X",
             "For the model's error: 1 is the slow end of its 80% interval, 0 is none [1]"},
            {"pools", "WHEN",
             "Separate prefill and decode pools: compare, never or always [compare]"},
            {"save-dir", "DIR", "Write scripts and manifests that launch and measure the answer"},
            {"html", "FILE", "Write a page of interactive charts"},
            {"threads", "N", "For the search; the answer does not depend on it [all cores]"}}),
       model_flags(), engine_flags(), technique_flags(), pool_flags(), routing_flags(),
       workload_flags(), objective_flags()},
      run_plan};
}

}  // namespace tokenyard
