// Readers of one flag's value, and of small files that have no target of their own.

#include <nlohmann/json.hpp>

#include "adapt/sample.h"
#include "astra/measured_times.h"
#include "calibrate/run_files.h"
#include "cluster/child.h"
#include "cluster/kube_config.h"
#include "fuzz/target.h"
#include "http/url.h"
#include "io/json.h"
#include "launch/launch.h"
#include "model/hub.h"
#include "model/load.h"
#include "policy/policy.h"
#include "sim/scaling.h"
#include "workload/load_curve.h"
#include "workload/load_series.h"

namespace tokenyard {
namespace {

// The first byte chooses the reader.
void fuzz_flag_value(std::string_view bytes, const TempDir& dir) {
  const std::string text(bytes.substr(std::min<size_t>(bytes.size(), 1)));
  const auto table = [&] { return dir.write("table.csv", "ts,a,b\n0,5,7\n60,6,8\n"); };
  switch (bytes.empty() ? 0 : bytes[0]) {
    case 's': TY_CHECK(Spike::parse(text).start_ns >= 0); break;
    case 'f': TY_CHECK(ReplicaFailure::parse(text).time_ns >= 0); break;
    case 'c': TY_CHECK(ReplicaCapacity::parse(text).replicas_for(1) >= 0); break;
    case 'h': parse_hub_id(text); break;
    case 'k': TY_CHECK(!cluster::parse_scalable(text).name.empty()); break;
    case 'w': TY_CHECK(cluster::split_command(text).size() <= text.size()); break;
    case 't': TY_CHECK(read_trace(table(), text).requests.size() <= 3); break;
    case 'l': TY_CHECK(read_load(table(), text).step_ns > 0); break;
    case 'a': adapt::read_sample(parse_json(text, "sample")); break;
    case 'p':
      for (const std::string& one : split_policies(text, dir.path())) {
        if (policy_path(one).empty())
          TY_CHECK(parse_policy(parse_policy(one).describe()) == parse_policy(one));
      }
      break;
    default:
      TY_CHECK(http::query_value("/?a=1&b=" + http::percent_encode(text), "b") == text);
      TY_CHECK(http::query_value(text, "b").size() <= text.size());
  }
}

std::vector<std::string> flag_value_seeds() {
  return {"sat=3600:factor=3:for=900",
          "fat=60:replicas=2",
          "cinput=9000:output=1500",
          "horg/name@main",
          "kdeployment/engines",
          "wvllm serve 'a b' --port {port}",
          "ttime=ts:s,input=a,output=b",
          "ltime=ts:s,rate=a",
          "pheadroom:reserve=1.5,random",
          "q/x?b=%41+c&d",
          R"(a{"api": "chat", "request": "{}", "status": 400})"};
}

void fuzz_layer_times(std::string_view bytes, const TempDir& dir) {
  std::vector<astra::Layer> layers = {{.name = "embed"}, {.name = "layer.1", .parameters = 9}};
  std::vector<std::string> notes;
  const astra::MeasuredTimes times(dir.write("times.csv", bytes), layers, notes);
  times.set_passes(layers);
  times.set_updates(layers);
  for (const astra::Layer& layer : layers)
    TY_CHECK(layer.seconds() >= 0 && layer.update.seconds >= 0);
}

void fuzz_recording(std::string_view bytes, const TempDir& dir) {
  RunFiles files;
  read_recording(dir.write("live.jsonl", bytes), RecordingParts::kByEpisode, files);
  for (const RunRecord& run : files.runs) {
    TY_CHECK(run.measured.e2el_ms > 0 && run.trace->requests.front().arrival_ns == 0);
    TY_CHECK(std::ranges::is_sorted(run.trace->requests, {}, &Request::arrival_ns));
  }
}

// Whatever the list says, a file outside its folder stays.
void fuzz_launch_ledger(std::string_view bytes, const TempDir& dir) {
  const std::string outside = dir.write("outside", "");
  save_launch_files({},
                    std::filesystem::path(dir.write("out/.tokenyard-files", bytes)).parent_path());
  TY_CHECK(std::filesystem::exists(outside));
}

// config.json, and after a blank line the quantization's own file.
void fuzz_checkpoint(std::string_view bytes, const TempDir& dir) {
  const std::string_view config = bytes.substr(0, bytes.find("\n\n"));
  dir.write("model/hf_quant_config.json", bytes.substr(config.size()));
  TY_CHECK(load_model(dir.write("model/config.json", config)).weight_bytes() > 0);
}

std::vector<std::string> checkpoint_seeds() {
  return {
      checkout_files({"presets/models/llama-3-8b.json"}).front() + "\n\n" +
      R"({"quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8", "exclude_modules": ["lm_*"]}})"};
}

const FuzzRegistration kFlagValue({"flag-value",
                                   fuzz_flag_value,
                                   {"src/workload/columns.cpp", "src/scale/capacity.cpp",
                                    "src/adapt/sample.cpp", "src/cluster/kube_config.cpp"},
                                   flag_value_seeds});
const FuzzRegistration kLayerTimes(
    {"layer-times", fuzz_layer_times, {"src/astra/measured_times.cpp"}, [] {
       return std::vector<std::string>{"layer,forward_us,update_ms\nembed,5,\nlayer.*,7,0.1\n"};
     }});
const FuzzRegistration kRecording(
    {"recording", fuzz_recording, {"src/calibrate/run_recording.cpp"}, [] {
       return checkout_files({"tests/fuzz/seeds/trace/recorded.jsonl"});
     }});
const FuzzRegistration kLaunchLedger(
    {"launch-ledger", fuzz_launch_ledger, {"src/launch/save.cpp"}, [] {
       return std::vector<std::string>{"tokenyard launch files 1\nrun.sh 0123\n../outside 0\n"};
     }});
const FuzzRegistration kCheckpoint(
    {"checkpoint", fuzz_checkpoint, {"src/model/scheme.cpp"}, checkpoint_seeds});

}  // namespace
}  // namespace tokenyard
