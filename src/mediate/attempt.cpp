#include "mediate/attempt.h"

#include "base/random.h"

namespace tokenyard::mediate {
namespace {

constexpr size_t kMostRewrites = 256;  // For one back end.

// Then the request goes as it came once more, in case the back end has learnt it.
constexpr Nanos kRewriteLifeNs = 60 * kSecond;

thread_local adapt::Tree request_tree;

const adapt::Node& read_request(std::string_view body) {
  request_tree.read(body.size() <= adapt::kMaxMessageBytes ? body : "", adapt::Side::kRequest);
  return request_tree.root();
}

uint64_t rewrite_key(const Errand& errand, std::string_view body) {
  return mix(mix(hash_text(errand.base_model), static_cast<uint64_t>(errand.asked.api)),
             skeleton_of(read_request(body)));
}

}  // namespace

Attempt::Attempt(Mediator& mediator, Errand errand, const Dialect& dialect,
                 http::Listener& exchange, Send send)
    : case_(mediator, std::move(errand), exchange), send_(std::move(send)) {
  const auto stand = [&](const PlayerPtr& player) {
    if (player && !player->rests(mediator.loop.now()))
      case_.standing.push_back({player, adapt::Stage(player->module, case_.errand.asked)});
  };
  stand(mediator.repertoire.named(dialect.adapter));
  for (const PlayerPtr& player : mediator.repertoire.standing(Binding::kActive)) stand(player);
}

// A request meets the adapters in the order opposite to its answer's.
void Attempt::begin(std::string_view body) {
  body_ = body;
  for (size_t i = case_.standing.size(); i-- > 0;) {
    const adapt::Stage::Result& result = case_.standing[i].stage.request(body_);
    case_.observe(case_.standing[i], result);
    if (result.changed) body_ = adapted_ = result.messages.front().text;
  }
  if (!case_.habits->rewrites.empty()) recall();
  send_latest();
}

void Attempt::recall() {
  auto& rewrites = case_.habits->rewrites;
  const Nanos now = case_.mediator.loop.now();
  std::erase_if(rewrites, [&](const auto& each) { return each.second.expires_ns < now; });
  const auto known = rewrites.find(rewrite_key(case_.errand, body_));
  if (known == rewrites.end()) return;
  for (const Anomaly& anomaly : known->second.anomalies) {
    const PlayerPtr player = case_.mediator.repertoire.repair(anomaly.shape);
    if (!player || !repair(anomaly, player, player->module)) return repairs_.clear();
  }
  recalled_ = true;
}

void Attempt::remember() {
  Habits::Rewrite rewrite{.expires_ns = case_.mediator.loop.now() + kRewriteLifeNs};
  for (const Repair& done : repairs_) {
    if (!done.player) return;
    rewrite.anomalies.push_back(done.anomaly);
  }
  if (case_.habits->rewrites.size() < kMostRewrites)
    case_.habits->rewrites[rewrite_key(case_.errand, body_)] = std::move(rewrite);
}

std::string_view Attempt::body_before(size_t repair) const {
  return repair == 0 ? body_ : repairs_[repair - 1].body;
}

void Attempt::send_latest() {
  if (case_.cancelled()) return;
  case_.request = body_before(repairs_.size());
  send_(case_.request);
}

bool Attempt::repair(const Anomaly& anomaly, PlayerPtr player, const adapt::AdapterPtr& adapter) {
  const Nanos now = case_.mediator.loop.now();
  if (!adapter || (player && player->rests(now))) return false;
  adapt::Stage stage(adapter, case_.errand.asked);
  const adapt::Stage::Result& result = stage.request(body_before(repairs_.size()));
  if (result.changed) {
    repairs_.push_back({anomaly, std::move(player), std::string(result.messages.front().text)});
    return true;
  }
  if (player && result.trapped) player->record_trap(now);
  if (player) player->record(result.refusal.value_or("it left the request as it was"));
  return false;
}

void Attempt::on_head(const http::Head& head) {
  error_ = nullptr;
  relay_.reset();
  if (head.count("content-encoding") > 0 || (head.status != 200 && head.status < 400))
    return case_.send_head(head);
  if (head.status == 200) accept_repairs();
  if (head.status == 200 && (case_.errand.asked.stream || head.has_type(http::kEventStreamType))) {
    auto stream = std::make_unique<StreamRelay>(case_, head);
    StreamRelay& begun = *stream;
    relay_ = std::move(stream);
    return begun.begin();
  }
  auto whole = std::make_unique<WholeRelay>(case_, head);
  if (head.status != 200 && !last_try_ && case_.mediator.validates()) error_ = whole.get();
  relay_ = std::move(whole);
}

void Attempt::accept_repairs() {
  if (!repairs_.empty() && !recalled_) remember();
  for (const Repair& done : repairs_) {
    case_.worsen(done.player ? Outcome::kHealed : Outcome::kAssisted);
    if (!done.player) continue;
    done.player->record(std::nullopt);
    case_.mediator.report(done.anomaly, case_.errand.backend, nullptr, true);
  }
}

void Attempt::on_body(std::string_view bytes) {
  relay_ ? relay_->on_body(bytes) : case_.send_body(bytes);
}

void Attempt::on_end() {
  if (error_ && !case_.answered) {
    const auto complaint =
        read_complaint(read_request(case_.request), error_->status(), error_->held());
    if (complaint) return on_rejected(*complaint);
    // A 400 may be about the prompt, and then says more than the first rejection.
    if (!repairs_.empty() && (error_->status() <= 422 || error_->status() == 500)) {
      if (const PlayerPtr& player = repairs_.back().player)
        player->record("the back end then answered " + std::to_string(error_->status()));
      if (error_->status() == 500) return give_up();
      case_.worsen(Outcome::kUnhealed);
    }
  }
  relay_ ? relay_->on_end() : case_.send_end();
}

void Attempt::on_failure(const http::Failure& failure) {
  // A back end that cannot be reached has not judged the repair, and another may be tried.
  const bool may_be_judged = failure.kind == http::Failure::Kind::kBroken;
  if (first_rejection_ && !case_.answered && may_be_judged) return give_up();
  if (relay_) relay_->let_go();
  case_.send_failure(failure);
}

void Attempt::on_rejected(const adapt::Complaint& complaint) {
  Mediator& mediator = case_.mediator;
  const Errand& errand = case_.errand;
  const Anomaly anomaly{shape_of(complaint, errand.asked.api, errand.base_model),
                        errand.asked.api,
                        {adapt::Part::kRequest, {complaint.describe()}}};
  if (!first_rejection_ && !recalled_) first_rejection_ = std::move(relay_);
  if (!repairs_.empty()) {
    // The last repair did not help, or brought this complaint about.
    const Repair& last = repairs_.back();
    if (last.anomaly.shape == anomaly.shape ||
        !complaint.offender(read_request(body_before(repairs_.size() - 1)))) {
      if (last.player) last.player->record("the back end then said that " + complaint.describe());
      mediator.report(last.anomaly, errand.backend, nullptr, false);
      return give_up();
    }
  }
  const PlayerPtr player = mediator.repertoire.repair(anomaly.shape);
  const bool may_repair = repairs_.size() < kMaxRepairs;
  adapt::Sample sample{errand.asked, std::string(case_.request), complaint, {error_->status()}};
  const bool repaired = may_repair && player && repair(anomaly, player, player->module);
  const bool fits = sample.bytes() <= adapt::Sample::kMaxBytes;
  if (!repaired) mediator.report(anomaly, errand.backend, fits ? &sample : nullptr, false);
  if (repaired) return send_latest();
  if (!may_repair || !fits || wait_ || !mediator.options().evolve ||
      !mediator.questions.admit(mediator.options().deadline_ns))
    return give_up();
  wait_.emplace(mediator, [this, anomaly](const adapt::AdapterPtr& answer) {
    !case_.cancelled() && repair(anomaly, nullptr, answer) ? send_latest() : give_up();
  });
  wait_->ask(std::move(sample));
}

void Attempt::give_up() {
  if (case_.cancelled()) return;
  case_.worsen(Outcome::kUnhealed);
  if (recalled_) case_.habits->rewrites.erase(rewrite_key(case_.errand, body_));
  repairs_.clear();
  last_try_ = true;
  case_.request = body_;
  if (!first_rejection_) return send_latest();
  relay_ = std::move(first_rejection_);
  relay_->on_end();
}

std::optional<Outcome> Attempt::conclude() {
  if (relay_) relay_->conclude();
  for (const Case::Standing& one : case_.standing) one.player->record(one.fault);
  return case_.answered ? std::optional(case_.outcome) : std::nullopt;
}

}  // namespace tokenyard::mediate
