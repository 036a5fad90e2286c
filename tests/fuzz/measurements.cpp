// The readers of what was measured. Runs stay records, so the models that they name are not loaded.

#include "calibrate/kernel_timings.h"
#include "calibrate/run_files.h"
#include "fuzz/target.h"

namespace tokenyard {
namespace {

// Errors are ratios of times, which must stay finite.
bool is_time(double value) { return value > 1e-100 && value < 1e100; }

void check_runs(const std::string& path) {
  using enum RunSetting::Kind;
  static const std::vector<RunSetting> settings = {{{"model"}},
                                                   {{"gpu"}},
                                                   {{"tp", "tensor-parallel-size"}, kWhole},
                                                   {{"input-len"}, kWhole},
                                                   {{"output-len"}, kWhole},
                                                   {{"max-concurrency"}, kWhole},
                                                   {{"request-rate"}, kNumber}};
  for (const RunRecord& run : read_run_files(std::span(&path, 1), settings).runs) {
    for (const auto& ms : {run.measured.ttft_ms, run.measured.tpot_ms, run.measured.e2el_ms}) {
      TY_CHECK(is_time(ms.value_or(1)));
    }
    if (!run.trace) continue;
    RequestStream stream({.trace = run.trace, .num_requests = std::ssize(run.trace->requests)});
    while (const auto request = stream.next()) TY_CHECK(request->arrival_ns >= 0);
  }
}

void fuzz_run_table(std::string_view bytes, const TempDir& dir) {
  check_runs(dir.write("runs.csv", bytes));
}

void fuzz_bench_result(std::string_view bytes, const TempDir& dir) {
  check_runs(dir.write("result.json", bytes));
}

// The first line is meta.json, and the rest are the requests.
void fuzz_request_log(std::string_view bytes, const TempDir& dir) {
  const std::string_view meta = bytes.substr(0, bytes.find('\n'));
  dir.write("h100_log/requests.jsonl", bytes.substr(meta.size()));
  check_runs(dir.write("h100_log/meta.json", meta));
}

void fuzz_kernels(std::string_view bytes, const TempDir& dir) {
  for (const Observation& row : read_kernel_timings(dir.write("kernels.csv", bytes)).observations) {
    TY_CHECK(is_time(row.measured[0]) && is_time(row.predict({}, false)[0]));
  }
}

const FuzzRegistration kRunTable({"run-table", fuzz_run_table, {"src/calibrate/run_table.cpp"}});
const FuzzRegistration kBenchResult({"bench-result",
                                     fuzz_bench_result,
                                     {"src/calibrate/run_json.cpp"}});
const FuzzRegistration kRequestLog({"request-log",
                                    fuzz_request_log,
                                    {"src/calibrate/run_json.cpp"}});
const FuzzRegistration kKernels(
    {"kernels", fuzz_kernels, {"src/calibrate/kernel_timings.cpp", "src/model/number_type.cpp"}});

}  // namespace
}  // namespace tokenyard
