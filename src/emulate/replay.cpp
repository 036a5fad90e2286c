#include "emulate/replay.h"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <random>
#include <unordered_map>

#include "base/interrupt.h"
#include "base/text.h"
#include "emulate/probe.h"
#include "emulate/words.h"
#include "http/fetch.h"
#include "http/signals.h"
#include "wire/engine_report.h"

namespace tokenyard {
namespace {

constexpr Nanos kInterruptCheckNs = 50 * kMillisecond;
constexpr Nanos kListTimeoutNs = 10 * kSecond;
constexpr Nanos kLateNs = 20 * kMillisecond;
constexpr int kSendsPerTurn = 16;  // So that answers are still timed during a burst.
constexpr size_t kLongestListBytes = 16 << 20;

class Replayer {
 public:
  Replayer(ReplayTarget target, const Workload& workload,
           const std::function<void(const RequestRecord&)>& on_request);
  Replay run();

 private:
  http::Fetch::Result fetch_models();
  void choose_model();
  void schedule();
  Nanos due_ns() const;
  void send_due();
  void send_next();
  void on_done(const emulate::Measurement& result);
  void add_notes();

  Replay replay_;
  const std::function<void(const RequestRecord&)>& on_request_;
  int max_files_ = http::prepare_for_sockets();
  http::Loop loop_;
  std::shared_ptr<http::Origin> origin_;
  wire::AnswerReader reader_;
  Collector collector_;
  RequestStream stream_;
  std::optional<Request> upcoming_;
  // The text differs from run to run, so that each starts with a cold cache, as a simulation does.
  uint64_t salt_ = mix(std::random_device()(), http::monotonic_ns());
  std::unordered_map<int64_t, std::unique_ptr<emulate::Probe>> live_;  // By id.
  std::deque<Nanos> freed_ns_;  // Under max_concurrency, when each idle client's last answer came.
  http::Timer sender_;
  http::Timer ticker_;
  Nanos zero_ns_ = 0;
  int64_t sent_ = 0;
  int64_t late_ = 0;
  int64_t without_usage_ = 0;
  int64_t not_as_asked_ = 0;
  bool has_adapters_ = false;
  bool out_of_sockets_ = false;
};

Replayer::Replayer(ReplayTarget target, const Workload& workload,
                   const std::function<void(const RequestRecord&)>& on_request)
    : replay_{std::move(target), workload},
      on_request_(on_request),
      origin_(http::Origin::make(loop_, replay_.target.url, replay_.target.tls)),
      collector_(workload.classes),
      stream_(workload),
      upcoming_(stream_.next()),
      sender_(loop_, [this] { send_due(); }),
      ticker_(loop_, [this] {
        check_interrupt();
        ticker_.set_after(kInterruptCheckNs);
      }) {}

Replay Replayer::run() {
  ticker_.set_after(kInterruptCheckNs);
  choose_model();
  zero_ns_ = loop_.now();
  schedule();
  loop_.run();
  if (out_of_sockets_) {
    throw Error(fmt::format("there is no socket for another request, with {} open and a limit of "
                            "{} files",
                            live_.size(), max_files_),
                "set --max-concurrency, or raise the limit with `ulimit -n`");
  }
  replay_.summary = collector_.summarize_all();
  replay_.classes = collector_.summarize_classes();
  add_notes();
  return std::move(replay_);
}

http::Fetch::Result Replayer::fetch_models() {
  const ReplayTarget& target = replay_.target;
  http::Fetch fetch(loop_, kLongestListBytes);
  http::Fetch::Result result;
  fetch.start(origin_, {.target = "/v1/models", .headers = target.header_lines()}, kListTimeoutNs,
              [&](const http::Fetch::Result& fetched) {
                result = fetched;
                loop_.stop();
              });
  loop_.run();
  return result;
}

// Asks even if the model is known, so that a wrong address or key shows before any load is sent.
void Replayer::choose_model() {
  const http::Fetch::Result list = fetch_models();
  const std::string url = printable(replay_.target.url.text());
  if (list.failure) {
    throw Error(fmt::format("cannot reach {}: {}", url, printable(list.failure->reason)),
                replay_.target.url.tls
                    ? "check --base-url; a private certificate authority needs --ca-file"
                    : "check --base-url, or start an endpoint with `tokenyard emulate`");
  }
  const std::string said = printable(emulate::refusal_text(list.status, list.body));
  if (list.status == 401 || list.status == 403) {
    throw Error(fmt::format("{} refused us with {}", url, said),
                "give its key in OPENAI_API_KEY or --api-key");
  }
  const auto models = wire::read_model_list(list.body).value_or(std::vector<wire::ListedModel>());
  std::string& model = replay_.target.model;
  if (model.empty() && models.empty()) {
    throw Error(fmt::format("{}/v1/models lists no model: {}", url, said),
                "check --base-url, or name one with --model");
  }
  if (model.empty()) model = models.front().id;
  if (!models.empty() && std::ranges::count(models, model, &wire::ListedModel::id) == 0) {
    replay_.notes.push_back(fmt::format("the endpoint does not list {}; its first model is {}",
                                        quote(model), quote(models.front().id)));
  }
}

Nanos Replayer::due_ns() const {
  const int64_t clients = replay_.workload.max_concurrency;
  if (clients == 0 || sent_ < clients) return zero_ns_ + upcoming_->arrival_ns;
  return freed_ns_.empty() ? kNever : std::max(zero_ns_ + upcoming_->arrival_ns, freed_ns_.front());
}

void Replayer::schedule() {
  if (upcoming_) return sender_.set(due_ns());
  if (live_.empty()) loop_.stop();
}

void Replayer::send_due() {
  for (int i = 0; i < kSendsPerTurn && upcoming_ && due_ns() <= loop_.now(); ++i) send_next();
  schedule();
}

void Replayer::send_next() {
  const Nanos lag_ns = http::monotonic_ns() - due_ns();
  replay_.max_lag_ns = std::max(replay_.max_lag_ns, lag_ns);
  late_ += lag_ns > kLateNs;
  if (!freed_ns_.empty() && sent_ >= replay_.workload.max_concurrency) freed_ns_.pop_front();

  const Request request = *std::exchange(upcoming_, stream_.next());
  has_adapters_ |= request.adapter != 0;
  const RequestRecord record{.id = sent_++,
                             .class_index = request.class_index,
                             .input_tokens = request.input_tokens,
                             .output_tokens = std::max(request.output_tokens, 1)};
  auto& probe = live_[record.id] = std::make_unique<emulate::Probe>(
      loop_, reader_, zero_ns_, [this](const emulate::Measurement& result) { on_done(result); });
  const ReplayTarget& target = replay_.target;
  probe->send(origin_, record, target.path(),
              target.header_lines(request, replay_.workload.classes),
              target.body(emulate::prompt_text(request, record.id, salt_), record.output_tokens),
              target.timeout_ns);
}

void Replayer::on_done(const emulate::Measurement& result) {
  const RequestRecord& record = result.record;
  loop_.retire(std::move(live_.extract(record.id).mapped()));
  // Our own shortage must not count against the endpoint.
  out_of_sockets_ |= result.out_of_sockets;
  if (out_of_sockets_) return loop_.stop();

  collector_.add(record);
  if (record.completed()) {
    for (const Nanos gap_ns : result.gaps_ns) collector_.token_gaps(record.class_index).add(gap_ns);
    without_usage_ += !result.has_usage;
    not_as_asked_ += !result.as_asked;
  } else if (!result.message.empty()) {
    replay_.examples.try_emplace(record.outcome, result.message);
  }
  if (record.outcome == Outcome::kErrorStatus) ++replay_.statuses[result.status];
  if (on_request_) on_request_(record);
  if (replay_.workload.max_concurrency > 0) freed_ns_.push_back(loop_.now());
  schedule();
}

void Replayer::add_notes() {
  const auto note = [&](int64_t count, std::string_view text) {
    if (count > 0) replay_.notes.push_back(fmt::format("{} of {} {}", count, sent_, text));
  };
  note(late_, fmt::format("requests left over {} ms late, and one {:.0f} ms: the sender itself "
                          "fell behind. Latencies count from the sending",
                          kLateNs / kMillisecond, to_millis(replay_.max_lag_ns)));
  note(without_usage_, "answers gave no usage, so each of their events counts as one token");
  note(not_as_asked_,
       "answers had another length than was asked for; the endpoint may not know ignore_eos");
  if (has_adapters_)
    replay_.notes.emplace_back("the trace's adapters are not sent: every request names one model");
}

}  // namespace

Replay replay(ReplayTarget target, const Workload& workload,
              const std::function<void(const RequestRecord&)>& on_request) {
  return Replayer(std::move(target), workload, on_request).run();
}

}  // namespace tokenyard
