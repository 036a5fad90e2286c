#include "report/json.h"

#include <cmath>

#include "io/format.h"
#include "io/json.h"
#include "report/json_values.h"
#include "report/scaling.h"
#include "report/text.h"

namespace tokenyard {
namespace {

Json layout_json(const Layout& layout) {
  return {{"tp", layout.tp},
          {"pp", layout.pp},
          {"dp", layout.dp},
          {"ep", layout.ep},
          {"dwdp", layout.dwdp}};
}

Json fleet_json(const Fleet& fleet) {
  const Deployment& deployment = fleet.deployment;
  Json json = {{"model", deployment.model->name},
               {"gpu", deployment.gpu.id},
               {"gpus", fleet.gpus()},
               {"replicas", fleet.replicas}};
  json.update(layout_json(deployment.layout));
  json.update({{"engine", deployment.engine.name()},
               {"max_num_seqs", deployment.engine.max_num_seqs},
               {"max_num_batched_tokens", deployment.engine.max_num_batched_tokens},
               {"max_model_len", deployment.engine.max_model_len},
               {"kv_cache_tokens", plan_memory(deployment).pool.tokens() * deployment.layout.dp},
               {"policy", fleet.router.policy.describe()},
               {"routers", fleet.routers},
               {"cost_per_hour", fleet.cost_per_hour()},
               {"fleet", fleet.describe()},
               {"prefill", nullptr}});
  if (const auto& pool = fleet.prefill) {
    json["prefill"] = {{"gpus", pool->gpus()}, {"replicas", pool->replicas}};
    json["prefill"].update(layout_json(pool->deployment.layout));
    json["prefill"].update(
        {{"max_num_seqs", pool->deployment.engine.max_num_seqs},
         {"max_num_batched_tokens", pool->deployment.engine.max_num_batched_tokens}});
  }
  return json;
}

Json run_json(const Run& run) {
  const SimResult& result = run.result;
  Json json = fleet_json(run.fleet);
  json.update(summary_json(result.summary, Vantage::kEngine));
  json.update({{"gpu_hours", result.gpu_hours},
               {"cost", result.cost},
               {"cost_per_million_output_tokens", result.cost_per_million_output_tokens()},
               {"cost_per_million_tokens", result.cost_per_million_tokens()},
               {"tokens_per_s_per_gpu", run.tokens_per_s_per_gpu()},
               {"tokens_per_s_per_user", run.tokens_per_s_per_user()},
               {"request_rate", or_null(run.workload.mean_rate())},
               {"seed", run.workload.seed},
               {"steps", result.engines.steps}});
  json.update(
      uncertainty_json(assess(run), result.summary.ttft.mean_ms, result.summary.tpot.mean_ms));
  if (run.fleet.prefill)
    json["pool_usage"] = {{"decode", result.pool_usage[0]}, {"prefill", result.pool_usage[1]}};
  for (const auto& [name, share] : result.gpu_time_shares()) {
    json["gpu_time_share"][std::string(name)] = share;
  }
  json["classes"] = classes_json(run.workload, result.classes, Vantage::kEngine);
  json["autoscaler"] = run.fleet.scaling ? Json(run.fleet.scaling->scaler.name()) : Json();
  json["scaling"] = scaling_json(run);
  if (result.scaling)
    json["cost_per_hour"] = run.mean_gpus() * run.fleet.deployment.gpu.price_per_hour;
  return json;
}

Json fit_json(const Gpu& gpu, const Inspection::Fit& fit) {
  Json json = {{"gpu", gpu.id}, {"gpus", fit.layout.gpus()}};
  json.update(layout_json(fit.layout));
  json.update({{"weight_bytes_per_gpu", std::llround(fit.memory.weight_bytes)},
               {"activation_bytes_per_gpu", std::llround(fit.memory.activation_bytes)},
               {"kv_bytes_per_gpu", std::llround(fit.memory.kv_bytes())},
               {"kv_cache_tokens", fit.memory.pool.tokens() * fit.layout.dp}});
  return json;
}

}  // namespace

std::string to_json(const Catalog& catalog) {
  Json json;
  for (const Model& model : catalog.models) json["models"].push_back(model.name);
  for (const Gpu& gpu : catalog.gpus) json["gpus"].push_back(gpu.id);
  for (const Policy& policy : catalog.policies) json["policies"].push_back(policy.describe());
  return dump(json) + "\n";
}

std::string to_json(const Inspection& inspection) {
  const Model& model = *inspection.model;
  const NumberType cache = inspection.kv_cache_type;
  Json json = {
      {"model", model.name},
      {"architecture", model.architecture},
      {"parameters", model.parameters()},
      {"active_parameters", model.active_parameters()},
      {"weight_bytes", std::llround(model.weight_bytes())},
      {"kv_bytes_per_token", std::llround(model.kv_bytes_per_token(cache))},
      {"windowed_kv_bytes_per_token", std::llround(model.windowed_kv_bytes_per_token(cache))},
      {"state_bytes_per_sequence", std::llround(model.state_bytes_per_sequence())},
      {"quantization", name_of(model.weight_type())},
      {"kv_cache_dtype", name_of(cache)},
      {"num_layers", model.layers.size()},
      {"hidden_size", model.hidden_size},
      {"experts", model.expert_count()},
      {"max_model_len", model.max_length},
      {"forward_flops", or_null(inspection.forward_flops)},
      {"notes", model.notes}};
  if (!inspection.gpus.empty()) json["layouts"] = Json::array();
  for (const Inspection::OnGpu& on : inspection.gpus) {
    for (const Inspection::Fit& fit : on.fits) json["layouts"].push_back(fit_json(on.gpu, fit));
  }
  return dump(json) + "\n";
}

std::string to_json(std::span<const Run> runs) {
  Json list;
  for (const Run& run : runs) list.push_back(run_json(run));
  return dump(runs.size() == 1 ? list[0] : Json{{"policies", list}}) + "\n";
}

std::string to_json(const PlanReport& report) {
  const Plan& plan = report.plan;
  Json json = {{"best", nullptr}, {"candidates", Json::array()}, {"frontier", Json::array()}};
  for (size_t i = 0; i < plan.candidates.size(); ++i) {
    const Reproduction& reproduction = report.reproductions[i];
    Json candidate = run_json(plan.candidates[i]);
    const Sustained steady = sustained(plan.candidates[i]);
    candidate["sustained"] = {
        {"request_goodput", steady.request_goodput},
        {"tokens_per_s_per_gpu", steady.tokens_per_s_per_gpu},
        {"cost_per_million_output_tokens", steady.cost_per_million_output_tokens},
        {"cost_per_million_tokens", steady.cost_per_million_tokens}};
    candidate.update({{"deployment_args", reproduction.deployment_args},
                      {"workload_args", reproduction.workload_args},
                      {"command", shell_line(reproduction.command())}});
    json["candidates"].push_back(candidate);
  }
  for (const FrontierPoint& point : plan.frontier) {
    Json entry = {{"gpu", point.gpu}, {"fleet", point.fleet}};
    entry.update(layout_json(point.layout));
    entry.update({{"tokens_per_s_per_user", point.tokens_per_s_per_user},
                  {"tokens_per_s_per_gpu", point.tokens_per_s_per_gpu},
                  {"meets_objectives", point.meets_objectives}});
    json["frontier"].push_back(entry);
  }
  if (plan.obstacle) {
    json.update({{"error", plan.obstacle->what()}, {"hint", plan.obstacle->hint()}});
  } else {
    json["best"] = json["candidates"][0];
    json["best"]["worst_seed_attainment"] = plan.worst_seed_attainment;
    json["best"]["margin"] = {{"steps", plan.margin.steps}, {"ttft", plan.margin.ttft}};
    json["margin"] = or_null(margin_text(report));
  }
  if (const auto& pools = plan.pools) {
    json["pools"] = {{"pooled", or_null(pools->pooled)},
                     {"unpooled", or_null(pools->unpooled)},
                     {"within_error", pools->within_error()},
                     {"verdict", pools_text(report)}};
  }
  json.update({{"layouts", plan.layouts}, {"simulations", plan.simulations}});
  return dump(json) + "\n";
}

}  // namespace tokenyard
