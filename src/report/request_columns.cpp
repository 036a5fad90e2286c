#include "report/request_columns.h"

#include <cmath>
#include <utility>

namespace tokenyard {

RequestColumns::RequestColumns(std::vector<RequestClass> request_classes)
    : classes(std::move(request_classes)) {}

void RequestColumns::add(const RequestRecord& record) {
  const size_t row = record.id;
  const auto put = [&](auto& column, auto value) {
    if (row >= column.size()) column.resize(row + 1);
    column[row] = value;
  };
  const bool done = record.completed();
  const auto millis = [&](Nanos ns) { return done ? to_millis(ns) : NAN; };
  put(class_index, record.class_index);
  put(arrival_s, to_seconds(record.arrival_ns));
  put(input_tokens, record.input_tokens);
  put(output_tokens, record.output_tokens);
  put(outcome, static_cast<uint8_t>(record.outcome));
  put(met_slo, record.meets(classes[record.class_index].objectives));
  put(router, done ? record.router : -1);
  put(replica, done ? record.replica : -1);
  put(cached_tokens, done ? record.cached_tokens : 0);
  put(preemptions, done ? record.preemptions : 0);
  put(held_ms, millis(record.held_ns()));
  put(queued_ms, millis(record.queued_ns()));
  put(ttft_ms, millis(record.ttft_ns()));
  put(tpot_ms, record.has_tpot() ? millis(record.tpot_ns()) : NAN);
  put(e2el_ms, millis(record.e2el_ns()));
  put(prefill_replica, done ? record.prefill_replica : -1);
}

}  // namespace tokenyard
