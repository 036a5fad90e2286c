#include "gateway/journal.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

#include "base/random.h"
#include "io/json.h"
#include "wire/api.h"
#include "wire/request.h"
#include "workload/recording.h"

namespace tokenyard::gateway {
namespace {

static_assert(wire::kBlockTokens == kRecordedBlockTokens);

std::string text_or_null(std::string_view text) {
  return text.empty() ? "null" : json_string(text);
}

std::string millis(Nanos duration) { return fmt::format("{:.3f}", to_millis(duration)); }

std::string ttft_or_null(const RequestRecord& record) {
  return record.first_token_ns == 0 ? "null" : millis(record.ttft_ns());
}

// The engine's count of tokens gives their number. Ours are of bytes, so the last ones are dropped
// or repeated, and the final one always stands for the whole prompt.
std::vector<uint32_t> block_hashes(const Receipt& receipt, uint64_t salt) {
  const std::span<const PrefixSegment> prefix = receipt.prefix;
  std::vector<uint32_t> hashes;
  if (prefix.empty()) return hashes;
  hashes.resize(ceil_div(receipt.record.input_tokens, kRecordedBlockTokens));
  for (size_t i = 0; i < hashes.size(); ++i) {
    const bool last = i + 1 == hashes.size() || i >= prefix.size();
    hashes[i] = mix(mix(salt, (last ? prefix.back() : prefix[i]).key), salt) >> 32;
  }
  return hashes;
}

}  // namespace

Journal::Journal(Context& context)
    : context_(context), salt_(mix(std::random_device()(), std::random_device()())) {}

Journal::~Journal() {
  if (access_log_) access_log_->finish();
  if (trace_) trace_->finish();
}

void Journal::switch_files() {
  lost_before_ = lost_lines();
  // The first configuration outlives its turn, and would keep a rotated file open.
  for (const auto& log : {access_log_, trace_}) {
    if (log) log->close();
  }
  access_log_ = context_.config().access_log;
  trace_ = context_.config().record;
}

uint64_t Journal::lost_lines() const {
  return lost_before_ + (access_log_ ? access_log_->lost() : 0) + (trace_ ? trace_->lost() : 0);
}

void Journal::add(const Receipt& receipt) {
  count(receipt);
  if (access_log_) access_log_->add(access_line(receipt));
  // Of any other, nobody knows how much work it was.
  const bool worked = receipt.ending == Ending::kCompleted || receipt.record.output_tokens > 0;
  if (trace_ && worked && receipt.has_prompt) trace_->add(trace_line(receipt));
}

void Journal::add_refusal(const http::Reply& reply, std::string_view request_id, int status,
                          std::string_view code) {
  ++context_.stats.refusals[status];
  if (!access_log_) return;
  access_log_->add(fmt::format(
      R"({{"time":"{}","request_id":{},"client":"{}","path":{},"status":{},"outcome":"{}"}})",
      utc_text(context_.now()), json_string(request_id), reply.peer().host(),
      json_string(reply.head().path().substr(0, 256)), status, code));
}

void Journal::count(const Receipt& receipt) {
  const RequestRecord& record = receipt.record;
  TrafficStats& stats = context_.stats.traffic[{record.class_index, receipt.by_canary}];
  stats.endings.add(receipt.ending);
  stats.queue.add(to_seconds(receipt.queue_ns));
  if (record.first_token_ns != 0) stats.ttft.add(to_seconds(record.ttft_ns()));
  const bool gave_up = receipt.ending == Ending::kCancelled && receipt.backend.empty();
  constexpr std::array kNoRoom = {Ending::kBackendBusy, Ending::kQueueFull, Ending::kHeldTooLong,
                                  Ending::kNoBackend};
  context_.stats.lost +=
      receipt.has_prompt && (gave_up || std::ranges::count(kNoRoom, receipt.ending) > 0);
  SeatStats& seat = context_.stats.since_canary[receipt.by_canary];
  constexpr std::array kNoFault = {Ending::kCompleted, Ending::kCancelled, Ending::kSlowClient,
                                   Ending::kBadRequest};
  seat.failed += std::ranges::count(kNoFault, receipt.ending) == 0;
  if (receipt.ending != Ending::kCompleted) return;
  ++seat.completed;
  seat.e2el_s += to_seconds(record.e2el_ns());
  if (receipt.has_prompt) {
    wire::Work& completed = context_.stats.completed;
    completed.input_tokens += record.input_tokens;
    completed.output_tokens += record.output_tokens;
    ++completed.requests;
  }
  stats.input_tokens += record.input_tokens;
  stats.output_tokens += record.output_tokens;
  stats.e2el.add(to_seconds(record.e2el_ns()));
  if (record.first_token_ns == 0) return;
  ++seat.streamed;
  seat.ttft_s += to_seconds(record.ttft_ns());
  if (record.has_tpot()) stats.tpot.add(to_seconds(record.tpot_ns()));
  stats.missed += !record.meets(context_.classes()[record.class_index].objectives);
}

std::string Journal::access_line(const Receipt& receipt) const {
  const RequestRecord& record = receipt.record;
  return fmt::format(
      R"({{"time":"{}","request_id":{},"client":"{}","path":{},"status":{},"outcome":"{}",)"
      R"("reason":{},"tenant":{},"class":{},"model":{},"backend":{},"policy":{},"canary":{},)"
      R"("attempts":{},"queue_ms":{},"ttft_ms":{},"e2el_ms":{},"input_tokens":{},)"
      R"("output_tokens":{}}})",
      utc_text(record.arrival_ns), json_string(receipt.request_id), receipt.peer->host(),
      json_string(receipt.path.substr(0, 256)), receipt.status, name_of(receipt.ending),
      text_or_null(receipt.reason), text_or_null(receipt.tenant),
      json_string(context_.classes()[record.class_index].name), text_or_null(receipt.model),
      text_or_null(receipt.backend), text_or_null(receipt.policy), receipt.by_canary,
      receipt.attempts, millis(receipt.queue_ns), ttft_or_null(record), millis(record.e2el_ns()),
      record.input_tokens, record.output_tokens);
}

std::string Journal::trace_line(const Receipt& receipt) const {
  const RequestRecord& record = receipt.record;
  const std::string session =
      receipt.session == 0 ? "" : fmt::format("{:x}", mix(mix(salt_, receipt.session), salt_));
  return fmt::format(
      R"({{"{}":{},"timestamp_us":{},"input_tokens":{},"output_tokens":{},"estimated":{},)"
      R"("class":{},"tenant":{},"adapter":{},"session":{},"model":{},"backend":{},"replicas":{},)"
      R"("policy":{},"canary":{},"outcome":"{}","queue_ms":{},"ttft_ms":{},"e2el_ms":{},)"
      R"("hash_ids":[{}]}})",
      kRecordingKey, kRecordingVersion, since_epoch(record.arrival_ns) / kMicrosecond,
      record.input_tokens, record.output_tokens, !receipt.counted,
      json_string(context_.classes()[record.class_index].name), text_or_null(receipt.tenant),
      text_or_null(receipt.adapter ? receipt.model : ""), text_or_null(session),
      text_or_null(receipt.base_model), json_string(receipt.backend), receipt.replicas,
      json_string(receipt.policy), text_or_null(receipt.canary), name_of(receipt.ending),
      millis(receipt.queue_ns), ttft_or_null(record), millis(record.e2el_ns()),
      fmt::join(block_hashes(receipt, salt_), ","));
}

}  // namespace tokenyard::gateway
