#include "report/timeline.h"

#include <fmt/core.h>

#include <utility>

#include "io/json.h"
#include "report/json.h"

namespace tokenyard {
namespace {

constexpr int kFailures = 1;  // Process ids; Perfetto takes 0 for the idle task.
int process_of(int replica) { return replica + 2; }

std::string micros(Nanos ns) {
  return fmt::format("{}.{:03}", ns / kMicrosecond, ns % kMicrosecond);
}

}  // namespace

Timeline::Timeline(const std::string& path, const Fleet& fleet,
                   std::span<const RequestClass> classes)
    : file_(path), shown_(fleet.engines()) {
  for (const RequestClass& c : classes) class_names_.push_back(json_string(c.name));
  file_.write(R"({"displayTimeUnit":"ms","traceEvents":[)");
  write('M', kFailures, R"("name":"process_name","args":{"name":"failed requests"})");
  const int prefill_start = fleet.pools().front().engines();
  for (int replica = 0; replica < fleet.engines(); ++replica) {
    const bool prefills = replica >= prefill_start;
    const int lanes = (prefills ? fleet.prefill->deployment : fleet.deployment).layout.pp;
    write('M', process_of(replica),
          fmt::format(R"("name":"process_name","args":{{"name":"{}replica {}"}})",
                      prefills ? "prefill " : "", replica));
    for (int lane = 0; lane < lanes; ++lane) {
      write('M', process_of(replica),
            fmt::format(R"("tid":{},"name":"thread_name","args":{{"name":"{}"}})", lane + 1,
                        lanes == 1 ? "steps" : fmt::format("micro-batch {}", lane)));
    }
  }
}

void Timeline::write(char phase, int process, const std::string& fields) {
  file_.write(fmt::format(R"({}{{"ph":"{}","pid":{},{}}})", events_++ == 0 ? "\n" : ",\n", phase,
                          process, fields));
}

void Timeline::add(const StepRecord& step) {
  if (full()) return;
  const int process = process_of(step.replica);
  const char* kind =
      step.prefill_tokens == 0 ? "decode" : (step.decodes == 0 ? "prefill" : "mixed");
  write('X', process,
        fmt::format(R"("tid":{},"name":"{}","ts":{},"dur":{},)"
                    R"("args":{{"steps":{},"decodes":{},"prefill_tokens":{}}})",
                    step.lane + 1, kind, micros(step.start_ns), micros(step.end_ns - step.start_ns),
                    step.steps, step.decodes, step.prefill_tokens));
  if (std::exchange(shown_[step.replica], step.metrics) == step.metrics) return;
  write('C', process,
        fmt::format(
            R"("name":"engine","ts":{},"args":{{"running":{},"waiting":{},"kv_percent":{:.1f}}})",
            micros(step.start_ns), step.metrics.running, step.metrics.waiting,
            100 * step.metrics.kv_usage));
}

void Timeline::add(const RequestRecord& request) {
  if (full()) return;
  const std::string args = fmt::format(
      R"("args":{{"request":{},"class":{},"input_tokens":{},"output_tokens":{},"preemptions":{}}})",
      request.id, class_names_[request.class_index], request.input_tokens, request.output_tokens,
      request.preemptions);
  if (!request.completed()) {
    return write('i', kFailures,
                 fmt::format(R"("tid":1,"s":"p","name":"{}","ts":{},{})",
                             kOutcomes[static_cast<size_t>(request.outcome)].name,
                             micros(request.finish_ns), args));
  }
  int process = process_of(request.prefill_replica < 0 ? request.replica : request.prefill_replica);
  const auto phase = [&](const char* name, Nanos from_ns, Nanos to_ns) {
    if (from_ns == to_ns) return;
    const std::string key =
        fmt::format(R"("cat":"request","id2":{{"local":"{}"}},"name":"{}")", request.id, name);
    write('b', process, fmt::format(R"({},"ts":{},{})", key, micros(from_ns), args));
    write('e', process, fmt::format(R"({},"ts":{})", key, micros(to_ns)));
  };
  phase("held", request.arrival_ns, request.dispatched_ns);
  phase("queued", request.dispatched_ns, request.scheduled_ns);
  phase("prefilling", request.scheduled_ns, request.prefilled_ns);
  process = process_of(request.replica);
  phase("handover", request.prefilled_ns, request.first_token_ns);
  phase("decoding", request.first_token_ns, request.finish_ns);
}

void Timeline::commit() {
  file_.write("\n]}\n");
  file_.commit();
}

}  // namespace tokenyard
