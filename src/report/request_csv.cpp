#include "report/request_csv.h"

#include <fmt/core.h>

#include "base/error.h"
#include "io/csv.h"

namespace tokenyard {

RequestCsv::RequestCsv(const std::string& path, std::span<const RequestClass> classes)
    : file_(path), classes_(classes) {
  file_.write(
      "id,class,arrival_s,input_tokens,output_tokens,status,met_slo,router,replica,cached_tokens,"
      "preemptions,held_ms,queued_ms,ttft_ms,tpot_ms,e2el_ms,prefill_replica\n");
}

void RequestCsv::add(const RequestRecord& record) {
  const size_t place = record.id - next_id_;
  if (place >= early_.size()) early_.resize(place + 1);
  early_[place] = record;
  for (; !early_.empty() && early_.front(); early_.pop_front(), ++next_id_) write(*early_.front());
}

void RequestCsv::write(const RequestRecord& r) {
  const RequestClass& request_class = classes_[r.class_index];
  file_.write(fmt::format("{},{},{}.{:09},{},{},{},{:d},", r.id, csv_field(request_class.name),
                          r.arrival_ns / kSecond, r.arrival_ns % kSecond, r.input_tokens,
                          r.output_tokens, kOutcomes[static_cast<size_t>(r.outcome)].name,
                          r.meets(request_class.objectives)));
  if (!r.completed()) return file_.write(",,,,,,,,,\n");
  const auto millis = [](Nanos ns) {
    return fmt::format("{}.{:06}", ns / kMillisecond, ns % kMillisecond);
  };
  // A client of a real endpoint sees no replica, nor what happened in it.
  file_.write(r.replica < 0
                  ? ",,,,,,"
                  : fmt::format("{},{},{},{},{},{},", r.router, r.replica, r.cached_tokens,
                                r.preemptions, millis(r.held_ns()), millis(r.queued_ns())));
  file_.write(fmt::format("{},{},{},{}\n", millis(r.ttft_ns()),
                          r.has_tpot() ? millis(r.tpot_ns()) : "", millis(r.e2el_ns()),
                          r.prefill_replica < 0 ? "" : std::to_string(r.prefill_replica)));
}

void RequestCsv::commit() {
  TY_CHECK(early_.empty());
  file_.commit();
}

}  // namespace tokenyard
