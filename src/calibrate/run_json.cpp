#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <filesystem>

#include "base/text.h"
#include "calibrate/run_files.h"
#include "io/file.h"
#include "io/json.h"
#include "io/table.h"

namespace tokenyard {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxBytes = 512 << 20;  // --save-detailed keeps every gap between tokens.
constexpr const char* kBenchHint =
    "a .json file is read as what `vllm bench serve --save-result` writes";

void set(RunRecord& run, const std::string& flag, const std::string& key, const Json& value) {
  if (value.is_null() || value.is_structured()) return;
  run.settings.set(flag, {{value.is_string() ? value.get<std::string>() : value.dump()},
                          run.source + ": " + printable(key)});
}

void set_flags(const Json& object, std::span<const RunSetting> settings, RunRecord& run) {
  if (!object.is_object()) return;
  for (const auto& item : object.items()) {
    for (const RunSetting& setting : settings) {
      if (std::ranges::count(setting.names, fold_name(item.key()), fold_name) == 0) continue;
      set(run, setting.names[0], item.key(), item.value());
    }
  }
}

std::optional<double> positive(const Json& object, const char* key, const RunRecord& run) {
  const auto found = object.find(key);
  if (found == object.end() || found->is_null() || *found == 0) return std::nullopt;
  if (found->is_number() && *found >= 1e-3 && *found < 1e15) return found->get<double>();
  throw Error(fmt::format("{}: {} is {}, and not a number from 0.001 to 1e15", run.source, key,
                          quote(found->dump())),
              kBenchHint);
}

// Failed requests are listed too, with no output.
std::shared_ptr<const Trace> listed_lengths(const Json& result, const RunRecord& run) {
  if (!result.contains("input_lens") || !result.contains("output_lens")) return nullptr;
  const Json& inputs = result["input_lens"];
  const Json& outputs = result["output_lens"];
  const auto is_length = [](const Json& n) {
    return n.is_number_unsigned() && n <= kMaxRequestTokens;
  };
  if (!inputs.is_array() || !outputs.is_array() || inputs.size() != outputs.size() ||
      !std::all_of(inputs.begin(), inputs.end(), is_length) ||
      !std::all_of(outputs.begin(), outputs.end(), is_length)) {
    throw Error(run.source + ": input_lens and output_lens are not equally long lists of lengths",
                kBenchHint);
  }
  auto trace = std::make_shared<Trace>();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (outputs[i] > 0)
      trace->requests.push_back({.input_tokens = inputs[i], .output_tokens = outputs[i]});
  }
  return trace->requests.empty() ? nullptr : trace;
}

RunRecord bench_result(const Json& result, const std::string& source,
                       std::span<const RunSetting> settings) {
  RunRecord run{source};
  const auto required = [&](const char* key) {
    if (const auto value = result.is_object() ? positive(result, key, run) : std::nullopt)
      return *value;
    throw Error(fmt::format("{} has no {} above 0", source, key), kBenchHint);
  };
  const double completed = required("completed");
  if (result.contains("ramp_up_strategy") && !result["ramp_up_strategy"].is_null()) {
    throw Error(source + " has a load that ramps up, which is not simulated",
                "benchmark at a fixed --request-rate");
  }
  if (result.contains("model_id")) set(run, "model", "model_id", result["model_id"]);
  // Otherwise it names only an API.
  if (result.contains("backend") && result["backend"] == "sglang")
    set(run, "engine", "backend", result["backend"]);
  set_flags(result, settings, run);  // With what --metadata added.
  set(run, "num-prompts", "completed", std::llround(completed));
  set(run, "input-len", "total_input_tokens",
      std::llround(required("total_input_tokens") / completed));
  set(run, "output-len", "total_output_tokens",
      std::llround(required("total_output_tokens") / completed));
  run.trace = listed_lengths(result, run);
  run.measured = {positive(result, "mean_ttft_ms", run), positive(result, "mean_tpot_ms", run),
                  positive(result, "mean_e2el_ms", run)};
  return run;
}

// Times are seconds on the engine's own clock.
void read_requests(const std::string& path, RunRecord& run) {
  Table table(path, {"input_toks", "output_toks", "queued_ts", "first_token_ts", "last_token_ts"});
  const auto input = table.require("input_toks");
  const auto output = table.require("output_toks");
  const auto queued = table.require("queued_ts");
  const auto first = table.require("first_token_ts");
  const auto last = table.require("last_token_ts");
  auto trace = std::make_shared<Trace>();
  Distribution ttft;
  Distribution tpot;
  Distribution e2el;
  const auto nanos = [&](Table::Column column, Nanos earliest_ns) {
    const double seconds = table.number(column);
    if (seconds >= 0 && seconds < to_seconds(kLongestTime) && from_seconds(seconds) >= earliest_ns)
      return from_seconds(seconds);
    throw table.cell_error(column, "is out of order or of range",
                           "times are seconds, and rise from queued_ts to last_token_ts");
  };
  while (table.next()) {
    const Request request{nanos(queued, 0),
                          static_cast<int32_t>(table.integer(input, 1, kMaxRequestTokens)),
                          static_cast<int32_t>(table.integer(output, 0, kMaxRequestTokens))};
    const Nanos first_ns = nanos(first, request.arrival_ns + 1);
    const Nanos last_ns = nanos(last, first_ns);
    ttft.add(first_ns - request.arrival_ns);
    e2el.add(last_ns - request.arrival_ns);
    if (request.output_tokens > 1) tpot.add((last_ns - first_ns) / (request.output_tokens - 1));
    trace->requests.push_back(request);
  }
  if (trace->requests.empty()) throw Error(table.name() + " has no requests", "check the file");
  std::ranges::stable_sort(trace->requests, {}, &Request::arrival_ns);
  const Nanos start_ns = trace->requests.front().arrival_ns;
  for (Request& request : trace->requests) request.arrival_ns -= start_ns;
  trace->has_times = true;
  run.trace = trace;
  run.measured = {to_millis(ttft.mean()), std::nullopt, to_millis(e2el.mean())};
  if (tpot.mean() > 0) run.measured.tpot_ms = to_millis(tpot.mean());
}

}  // namespace

void read_bench_results(const std::string& path, std::span<const RunSetting> settings,
                        RunFiles& into) {
  const std::string text = read_file(path, kMaxBytes);
  const std::string name = printable(path);
  // --append-result writes a result on each line.
  if (trim(text).find("}\n{") != std::string::npos ||
      trim(text).find("}\r\n{") != std::string::npos || text.find("}\n\n{") != std::string::npos) {
    int line = 0;
    for (const std::string_view piece : split(text, '\n')) {
      const std::string source = fmt::format("{}:{}", name, ++line);
      if (!piece.empty()) into.add(bench_result(parse_json(piece, source), source, settings));
    }
    return;
  }
  const Json json = parse_json(text, name);
  if (json.contains("coefficients"))
    return into.notes.push_back(name + " is a profile, and is skipped");
  if (!json.is_array()) return into.add(bench_result(json, name, settings));
  for (size_t i = 0; i < json.size(); ++i) {
    into.add(bench_result(json[i], fmt::format("{}[{}]", name, i), settings));
  }
}

void read_request_log(const std::string& folder, std::span<const RunSetting> settings,
                      RunFiles& into) {
  const std::filesystem::path path = std::filesystem::canonical(folder);
  RunRecord run{printable(folder)};
  const Json meta = parse_json(read_file(path / "meta.json", kMaxBytes), run.source + "/meta.json");
  const auto at = [&](const char* pointer) {
    return meta.contains(Json::json_pointer(pointer)) ? meta[Json::json_pointer(pointer)] : Json();
  };
  // Such folders are named GPU_MODEL, and only newer ones record the GPU inside.
  const std::string name = path.filename();
  if (name.find('_') != std::string::npos)
    set(run, "gpu", "its name", name.substr(0, name.find('_')));
  set(run, "gpu", "device_name", at("/hardware/device_name"));
  set(run, "model", "model", at("/model"));
  set(run, "engine-version", "vllm_version", at("/vllm_version"));
  set_flags(at("/engine_kwargs"), settings, run);
  set_flags(at("/kv_cache"), settings, run);
  set(run, "num-gpu-blocks-override", "num_gpu_blocks", at("/kv_cache/num_gpu_blocks"));
  read_requests(path / "requests.jsonl", run);
  into.add(std::move(run));
}

}  // namespace tokenyard
