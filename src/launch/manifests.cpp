#include "launch/manifests.h"

#include <algorithm>
#include <bit>
#include <cctype>
#include <map>
#include <span>

#include "io/embedded.h"
#include "launch/support.h"

namespace tokenyard {

std::span<const EmbeddedFile> manifest_templates();

namespace {

// A StatefulSet's name may have 52 characters, and ours end in "-gateway".
constexpr size_t kLongestStem = 36;
constexpr int kRoomToGrow = 2;

using Fillings = std::map<std::string_view, std::string>;

// In one pass, so that nothing that is put in is taken for a placeholder.
std::string fill(std::string_view name, const Fillings& fillings) {
  const std::string form = text_in(manifest_templates(), name).value();
  std::string_view rest = form;
  std::string text;
  for (size_t open = 0; (open = rest.find("{{")) != std::string_view::npos;) {
    const size_t close = rest.find("}}", open);
    text.append(rest.substr(0, open)).append(fillings.at(rest.substr(open + 2, close - open - 2)));
    rest.remove_prefix(close + 2);
  }
  return text.append(rest);
}

// A DNS label. With its suffix, YAML cannot take it for a number or for "no".
std::string object_name(std::string_view model) {
  std::string name;
  for (const unsigned char c : lower(model.substr(model.rfind('/') + 1))) {
    if (name.empty() ? std::isalpha(c) : std::isalnum(c)) {
      name += static_cast<char>(c);
    } else if (!name.empty() && name.back() != '-') {
      name += '-';
    }
  }
  name.resize(std::min(name.size(), kLongestStem));
  return name + (name.empty() ? "model-llm" : name.back() == '-' ? "llm" : "-llm");
}

// Kubernetes expands $(NAME) in an argument, unless the dollar sign is doubled.
std::string argument_line(std::string_view argument) {
  std::string escaped;
  for (const char c : argument) escaped.append(c == '$' ? 2 : 1, c);
  return "\n            - " + yaml_text(escaped);
}

std::string routing_lines(const Fleet& fleet, const Workload& workload) {
  std::string lines;
  // With no policy named, the hybrid autoscaler takes the one that its margin is meant for.
  if (!fleet.router.policy.sandboxed() && fleet.router.policy != plain_policy())
    lines += argument_line("--policy=" + fleet.router.policy.describe());
  if (fleet.deployment.engine.priority_scheduling)
    lines += argument_line("--scheduling-policy=priority");
  const auto limit = [](Nanos ns) { return ns == kNever ? "none" : fmt::to_string(to_millis(ns)); };
  for (const RequestClass& one : workload.classes) {
    lines +=
        argument_line(fmt::format("--class={}:priority={}:ttft={}:tpot={}", one.name, one.priority,
                                  limit(one.objectives.ttft_ns), limit(one.objectives.tpot_ns)));
  }
  return lines;
}

std::string reason_for_none(const Server& server, const LaunchOptions& options) {
  if (server.site.is_pooled()) return "the gateway does not route between prefill and decode pools";
  if (server.engine.kind == EngineKind::kTrtllm)
    return "the gateway does not read TensorRT-LLM's metrics";
  return options.capacity.known() ? "" : "a replica's capacity is not known";
}

std::vector<std::string> things_to_do(const Fleet& fleet, const Server& server) {
  std::vector<std::string> items = {"name your image of the gateway in kustomization.yaml"};
  if (is_amd(server.deployment.gpu)) items.emplace_back("name the engine's ROCm image there too");
  if (!server.weights.wanted.empty()) {
    items.emplace_back("set MODEL in engine.yaml");
  } else if (server.weights.source.starts_with('/')) {
    items.emplace_back("mount the checkpoint's folder in engine.yaml");
  }
  if (server.drafter() == Drafter::kEagle3) items.emplace_back("set DRAFT_MODEL in engine.yaml");
  if (fleet.router.policy.sandboxed())
    items.emplace_back("mount the policy as a .wasm file, and add --policy in gateway.yaml");
  items.emplace_back("add a node selector if the cluster has several kinds of GPU");
  return items;
}

}  // namespace

std::string yaml_text(std::string_view text) {
  std::string quoted = "\"";
  for (size_t i = 0; i < text.size();) {
    const auto lead = static_cast<unsigned char>(text[i++]);
    const int ones = std::countl_one(lead);
    uint32_t point = lead & (0xffU >> ones);
    for (int k = 1; k < ones && i < text.size(); ++k) point = point << 6 | (text[i++] & 0x3fU);
    if (point == '"' || point == '\\') quoted += '\\';
    quoted += point >= ' ' && point <= '~' ? std::string(1, static_cast<char>(point))
                                           : fmt::format("\\U{:08x}", point);
  }
  return quoted + '"';
}

Manifests fill_manifests(const Fleet& fleet, const Workload& workload, const Server& server,
                         const LaunchOptions& options) {
  if (const std::string reason = reason_for_none(server, options); !reason.empty())
    return {{}, {fmt::format("This plan has no manifests for Kubernetes, since {}.", reason)}};
  const Placement& placement = server.placement;
  const bool spread = placement.nodes > 1;
  const bool sglang = server.engine.kind == EngineKind::kSglang;
  const std::string name = object_name(server.weights.served_name);
  const int most = std::min(kRoomToGrow * fleet.replicas, ScalerConfig::kMostReplicas);
  const Fillings fillings = {
      {"name", name},
      {"service", name + "-engines"},
      {"group", spread ? "leaderworkerset.x-k8s.io" : "apps"},
      {"kind", spread ? "LeaderWorkerSet" : "Deployment"},
      {"resource", spread ? "leaderworkersets" : "deployments"},
      {"replicas", std::to_string(fleet.replicas)},
      {"max_replicas", std::to_string(most)},
      {"nodes", std::to_string(placement.nodes)},
      {"gpus", fmt::format("{{{}.com/gpu: {}}}", is_amd(server.deployment.gpu) ? "amd" : "nvidia",
                           placement.gpus / placement.nodes)},
      {"image", sglang ? "lmsysorg/sglang" : "vllm/vllm-openai"},
      {"tag", sglang ? "v1.0.1" : "v0.35.0"},
      {"engine_args", sglang ? "[--enable-metrics]" : "[]"},
      {"capacity", options.capacity.describe()},
      {"replica_options", backend_options(fleet)},
      {"routing", routing_lines(fleet, workload)}};

  Manifests manifests{{{"engine.yaml", fill(spread ? "leaderworkerset" : "deployment", fillings)}}};
  for (const std::string file : {"kustomization", "rbac", "gateway", "keda"})
    manifests.files.push_back({file + ".yaml", fill(file, fillings)});
  manifests.paragraphs = {
      fmt::format("`kubectl apply -k .` starts the engines behind two Tokenyard gateways, at "
                  "{}-gateway:8000. They recommend from 1 to {} replicas, and act once "
                  "gateway.yaml says --scale-mode=act.",
                  name, most),
      fmt::format("First {}.", join(things_to_do(fleet, server), "; "))};
  return manifests;
}

}  // namespace tokenyard
