#include "launch/launch.h"

#include <algorithm>
#include <iterator>

#include "launch/benchmark.h"
#include "launch/manifests.h"
#include "launch/router.h"
#include "launch/server.h"
#include "launch/support.h"

namespace tokenyard {
namespace {

struct Engine {
  const char* release;  // Whose source the flags were checked against.
  std::vector<LaunchFile> (*files)(const Server&);
};

// In the order of EngineKind.
constexpr Engine kEngines[] = {{"vLLM 0.35.0", vllm_files},
                               {"SGLang 1.0.1", sglang_files},
                               {"TensorRT-LLM's development branch", trtllm_files}};

std::string start_commands(const Server& server) {
  const Placement& placement = server.placement;
  const std::string script = fmt::format("./{}.sh", placement.name);
  if (server.site.one_node) {
    std::string commands;
    for (int i = 0; i < placement.servers; ++i) {
      const std::string first = fmt::format("FIRST_GPU={} ", placement.first_gpu_of(i));
      commands += fmt::format("    {}{} &\n", server.shares_node() ? first : "", script);
    }
    return commands;
  }
  std::string command = script;
  if (server.shares_node()) {
    command = fmt::format("FIRST_GPU=0 {}  # then {} and so on, while the node has GPUs", script,
                          placement.gpus);
  } else if (placement.nodes > 1 && server.engine.kind == EngineKind::kTrtllm) {
    command = fmt::format("srun --mpi=pmix --nodes {} --ntasks-per-node {} {}", placement.nodes,
                          placement.gpus / placement.nodes, script);
  } else if (placement.nodes > 1) {
    command = fmt::format("HEAD_ADDR=node0 NODE_RANK=0 {}  # on each of {} nodes, with its rank",
                          script, placement.nodes);
  }
  return fmt::format("    {}\n", command);
}

std::string readme(const Fleet& fleet, const Site& site, const Weights& weights,
                   const Engine& engine) {
  std::string text = fmt::format("# Launching {}\n\n", weights.served_name);
  const auto paragraph = [&](const std::string& words) { text += wrap(words, "") + "\n"; };
  paragraph(fmt::format(
      "`tokenyard plan` wrote these files for {} × {}: {}. The flags were checked against the "
      "source of {}, and not run on GPUs.",
      fleet.gpus(), fleet.deployment.gpu.name, fleet.describe(), engine.release));
  for (const std::string& note : weights.notes) paragraph("Note: " + note + ".");

  int step = 0;
  for (const Placement& placement : site.pools) {
    paragraph(fmt::format("## {}. Start {} {}server{}", ++step, placement.servers,
                          site.is_pooled() ? placement.name + " " : "",
                          placement.servers == 1 ? "" : "s"));
    text += start_commands(Server(site, placement, weights)) + "\n";
  }
  if (site.has_router) {
    const char* lists = site.is_pooled() ? "PREFILL='HOST:PORT ...' DECODE='HOST:PORT ...' "
                                         : "SERVERS='HOST:PORT ...' ";
    paragraph(fmt::format("## {}. Start the router, once they answer on /health", ++step));
    text += fmt::format("    {}./router.sh &\n\n", site.one_node ? "" : lists);
    if (!site.one_node) {
      paragraph(fmt::format("A server's port is {} + {} × FIRST_GPU, on its first node.",
                            kFirstServerPort, kPortsPerGpu));
    }
  }
  paragraph(fmt::format("## {}. Measure, once port {} answers", ++step, kFrontPort));
  text += "    ./benchmark.sh\n\n";
  return text + wrap(
                    "Each script opens with what it needs, where it departs from the plan, and the "
                    "environment variables that it reads. Its arguments go to the program that it "
                    "starts: some models need the engine's flag for trusting remote code.",
                    "");
}

}  // namespace

LaunchFiles launch_files(const Fleet& fleet, const Workload& workload,
                         const LaunchOptions& options) {
  TY_CHECK(fleet.prefill || fleet.deployment.role == Role::kBoth);
  check_fleet(fleet);
  for (const Pool& pool : fleet.pools()) {
    const auto fault = find_engine_fault(pool.deployment);
    if (fault)
      throw pool.deployment.role == Role::kPrefill ? fault->at("the prefill pool") : *fault;
  }
  const Engine& engine = kEngines[static_cast<size_t>(fleet.deployment.engine.kind)];
  const Site site(fleet);
  const Weights weights = find_weights(fleet.deployment, options);

  const Manifests manifests =
      fill_manifests(fleet, workload, Server(site, site.pools.back(), weights), options);
  std::string guide = readme(fleet, site, weights, engine) + "\n## On Kubernetes\n";
  for (const std::string& paragraph : manifests.paragraphs) guide += "\n" + wrap(paragraph, "");

  LaunchFiles launch{{{"README.md", guide}}, weights.notes};
  const auto add = [&](std::vector<LaunchFile> files) {
    std::ranges::move(files, std::back_inserter(launch.files));
  };
  for (const Placement& placement : site.pools) add(engine.files(Server(site, placement, weights)));
  if (site.has_router) add({router_file(fleet, site)});
  add(benchmark_files(workload, site, weights));
  add(manifests.files);
  return launch;
}

}  // namespace tokenyard
