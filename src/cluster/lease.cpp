#include "cluster/lease.h"

#include <fmt/chrono.h>
#include <nlohmann/json.hpp>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <random>

#include "base/text.h"
#include "cluster/objects.h"
#include "io/timestamp.h"

namespace tokenyard::cluster {
namespace {

constexpr const char* kLeaseApi = "coordination.k8s.io/v1";
constexpr const char* kFrozenKey = "tokenyard/frozen";
constexpr std::string_view kNotePrefix = "tokenyard/backlog-";
constexpr double kLargestBacklog = 1e6;

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return printable(name.data());
}

// For people, and other programs' habits.
std::string micro_time() {
  const Nanos wall = wall_clock_ns();
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(wall / kSecond), wall % kSecond / kMicrosecond);
}

}  // namespace

Lease::Lease(KubeApi& api, std::function<void()> on_change)
    : api_(api),
      on_change_(std::move(on_change)),
      path_(api.config.path(kLeaseApi, "leases/" + api.config.lease)),
      call_(api),
      freeze_call_(api),
      timer_(api.loop, [this] { read(); }) {
  const std::string tag = fmt::format("{:08x}", std::random_device()());
  identity_ = host_name() + "_" + tag;
  note_key_ = std::string(kNotePrefix) + tag;
  timer_.set_after(0);
}

bool Lease::is_stale(const Seen& seen, Nanos limit_ns) const {
  return api_.loop.now() - seen.since_ns > limit_ns;
}

// A note is "HELD LOST_PER_SECOND ROUND".
Backlog Lease::peers() const {
  double held = 0;
  double lost = 0;
  for (const auto& [key, note] : notes_) {
    const std::vector<std::string_view> parts = split(note.text, ' ');
    if (key == note_key_ || parts.size() < 2 || is_stale(note, api_.config.lease_ns)) continue;
    held += std::clamp(parse_number(parts[0]).value_or(0), 0.0, kLargestBacklog);
    lost += std::clamp(parse_number(parts[1]).value_or(0), 0.0, kLargestBacklog);
  }
  return {static_cast<int>(std::min(held, kLargestBacklog)), lost};
}

// The first request that waits may be the one that must wake the fleet.
void Lease::share(const Backlog& backlog) {
  const bool first = std::exchange(backlog_, backlog).held == 0 && backlog.held > 0;
  if (first && !notes_.contains(note_key_) && timer_.when() != kNever) timer_.set_after(0);
}

void Lease::read() {
  call_.get("read the lease", path_, [this](const KubeCall::Answer& answer) {
    if (answer.ok()) return write(answer.body);
    if (answer.status != 404) return finish_round(false);
    // If it was deleted under a holder, that one must first have had time to stop.
    const nlohmann::json lease = {
        {"metadata", {{"name", api_.config.lease}}},
        {"spec", {{"holderIdentity", record_.text.empty() ? "" : "unknown"}}}};
    call_.create("create the lease", api_.config.path(kLeaseApi, "leases"), lease,
                 [this](const KubeCall::Answer& made) { finish_round(made.ok()); });
  });
}

void Lease::observe(const nlohmann::json& lease) {
  const auto see = [&](Seen& seen, const std::string& text) {
    if (seen.text != text) seen = {text, api_.loop.now()};
  };
  see(record_, field_at(lease, {"spec"}).dump());
  const nlohmann::json& annotations = field_at(lease, {"metadata", "annotations"});
  frozen_ = text_at(annotations, {kFrozenKey}) == "true";
  std::erase_if(notes_, [&](const auto& note) { return !annotations.contains(note.first); });
  for (const auto& entry : annotations.items()) {
    if (entry.key().starts_with(kNotePrefix)) see(notes_[entry.key()], text_at(entry.value(), {}));
  }
}

nlohmann::json Lease::note_changes(bool leading) {
  nlohmann::json changes = nlohmann::json::object();
  for (const auto& [key, note] : notes_) {
    if (key == note_key_ || (leading && is_stale(note, api_.config.lease_ns)))
      changes[key] = nullptr;
  }
  if (backlog_ != Backlog())
    changes[note_key_] = fmt::format("{} {:.4g} {}", backlog_.held, backlog_.lost_per_s, ++rounds_);
  return changes;
}

void Lease::write(const nlohmann::json& lease) {
  observe(lease);
  const std::string holder = text_at(lease, {"spec", "holderIdentity"});
  const std::optional<int> seconds = count_at(lease, {"spec", "leaseDurationSeconds"});
  const bool claims = holder == identity_ || holder.empty() ||
                      is_stale(record_, seconds ? *seconds * kSecond : api_.config.lease_ns);
  if (holder != identity_) held_until_ns_ = 0;

  nlohmann::json patch = {{"metadata", {{"annotations", note_changes(claims)}}}};
  if (!claims && patch["metadata"]["annotations"].empty()) return finish_round(false);
  if (claims) {
    patch["metadata"]["resourceVersion"] = text_at(lease, {"metadata", "resourceVersion"});
    nlohmann::json& spec = patch["spec"];
    spec = {{"holderIdentity", identity_},
            {"leaseDurationSeconds", ceil_div(api_.config.lease_ns, kSecond)},
            {"renewTime", micro_time()}};
    if (holder != identity_) {
      spec["acquireTime"] = micro_time();
      spec["leaseTransitions"] = count_at(lease, {"spec", "leaseTransitions"}).value_or(0) + 1;
    }
  }
  // Counted from before the write, since others count from some time after it.
  const Nanos until_ns = api_.loop.now() + api_.config.renew_limit_ns();
  call_.merge("write the lease", path_, patch, [=, this](const KubeCall::Answer& answer) {
    if (answer.ok()) observe(answer.body);
    if (answer.ok() && claims) held_until_ns_ = until_ns;
    finish_round(answer.status == 409);
  });
}

void Lease::finish_round(bool conflict) {
  retried_ = conflict && !retried_;
  timer_.set_after(retried_ ? 0 : api_.config.round_ns());
  on_change_();
}

void Lease::freeze(bool frozen, const Driver::Done& done) {
  if (freeze_call_.active())
    return done(Error("another change of the freeze is under way", "try again"));
  const nlohmann::json value = frozen ? nlohmann::json("true") : nlohmann::json();
  freeze_call_.merge("set the freeze", path_,
                     {{"metadata", {{"annotations", {{kFrozenKey, value}}}}}},
                     [this, frozen, done](const KubeCall::Answer& answer) {
                       if (!answer.ok()) {
                         return done(Error("the lease cannot be written: " + answer.trouble,
                                           "try again, or set --freeze and reload"));
                       }
                       // A read that is under way may be older than this.
                       call_.cancel();
                       timer_.set_after(0);
                       frozen_ = frozen;
                       on_change_();
                       done(std::nullopt);
                     });
}

void Lease::release(const std::function<void()>& done) {
  timer_.cancel();
  call_.cancel();
  freeze_call_.cancel();
  if (std::exchange(held_until_ns_, 0) == 0) return done();
  call_.get("read the lease", path_, [this, done](const KubeCall::Answer& answer) {
    if (text_at(answer.body, {"spec", "holderIdentity"}) != identity_) return done();
    const nlohmann::json patch = {
        {"metadata", {{"resourceVersion", text_at(answer.body, {"metadata", "resourceVersion"})}}},
        {"spec", {{"holderIdentity", nullptr}}}};
    call_.merge("write the lease", path_, patch, [done](const KubeCall::Answer&) { done(); });
  });
}

}  // namespace tokenyard::cluster
