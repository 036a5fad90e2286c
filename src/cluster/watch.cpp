#include "cluster/watch.h"

#include <fmt/core.h>

#include "cluster/objects.h"

namespace tokenyard::cluster {
namespace {

constexpr size_t kMaxEventBytes = 8 << 20;
constexpr size_t kMaxObjects = 16'384;
constexpr int kPageObjects = 250;
constexpr int kGone = 410;

// The server ends each watch after this long, which is how a dead connection is told from calm.
constexpr int kWatchSeconds = 60;
constexpr Nanos kWatchLimitNs = (kWatchSeconds + 10) * kSecond;

// The longest pause is four rounds.
constexpr int kPauseDoublings = 5;
constexpr int kPausesInRound = 8;

}  // namespace

Watch::Watch(KubeApi& api, std::string_view group, std::string resource, std::string_view selector,
             std::function<void()> on_change)
    : api_(api),
      resource_(std::move(resource)),
      target_(api.config.path(group, resource_) +
              "?labelSelector=" + http::percent_encode(selector)),
      on_change_(std::move(on_change)),
      list_(api),
      stream_(api.loop, *this),
      timer_(api.loop, [this] { stream_.active() ? fail("the watch has hung") : begin(); }) {
  timer_.set_after(0);
}

void Watch::list_again() {
  if (version_.empty()) return;
  version_.clear();
  stream_.cancel();
  timer_.set_after(0);
}

void Watch::begin() {
  if (version_.empty()) {
    pages_.clear();
    return list("");
  }
  status_ = 0;
  begun_ns_ = api_.loop.now();
  unread_.clear();
  const std::string target =
      fmt::format("{}&watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                  target_, kWatchSeconds, http::percent_encode(version_));
  stream_.start(api_.origin(), {.target = target, .headers = api_.headers()});
  timer_.set_after(kWatchLimitNs);
}

void Watch::list(const std::string& page) {
  list_.get("list " + resource_,
            fmt::format("{}&limit={}{}{}", target_, kPageObjects,
                        page.empty() ? "" : "&continue=", http::percent_encode(page)),
            [this](const KubeCall::Answer& answer) { on_page(answer); });
}

void Watch::on_page(const KubeCall::Answer& answer) {
  if (!answer.ok()) return pause(true);
  // Whatever else answers 200 must not pass for an empty fleet.
  const std::string version = text_at(answer.body, {"metadata", "resourceVersion"});
  if (version.empty() || !answer.body.contains("items")) return fail("its answer is no list");
  for (const nlohmann::json& object : list_at(answer.body, {"items"})) {
    if (!keep(pages_, object)) return;
  }
  const std::string page = text_at(answer.body, {"metadata", "continue"});
  if (!page.empty()) return list(page);
  objects_ = std::exchange(pages_, {});
  version_ = version;
  listed_ns_ = api_.loop.now();
  failing_ = false;
  begin();
  on_change_();
}

bool Watch::keep(Objects& objects, const nlohmann::json& object) {
  if (objects.size() >= kMaxObjects) {
    version_.clear();
    fail(fmt::format("there are more than the limit of {}", kMaxObjects));
    return false;
  }
  const std::string name = text_at(object, {"metadata", "name"});
  if (!name.empty()) (objects[name] = object)["metadata"].erase("managedFields");  // Most of it.
  return true;
}

void Watch::on_head(const http::Head& head) {
  status_ = head.status;
  if (status_ == kGone) return expire();
  if (status_ != 200) return;
  api_.on_success("watch " + resource_);
  if (std::exchange(failing_, false)) on_change_();
}

void Watch::on_body(std::string_view bytes) {
  while (!bytes.empty() && stream_.active()) {
    const size_t end = status_ == 200 ? bytes.find('\n') : std::string_view::npos;
    unread_ += bytes.substr(0, end);
    if (unread_.size() > kMaxEventBytes) return fail("an event is too large");
    if (end == std::string_view::npos) return;
    bytes.remove_prefix(end + 1);
    on_event(std::exchange(unread_, {}));
  }
}

void Watch::on_event(std::string_view line) {
  const nlohmann::json event = parse_object(line);
  const std::string type = text_at(event, {"type"});
  const nlohmann::json& object = field_at(event, {"object"});
  if (type == "ERROR" && count_at(object, {"code"}) == kGone) return expire();
  version_ = text_at(object, {"metadata", "resourceVersion"});
  // A restored server may not know our version, so any other error also leads to a list.
  if (type == "ERROR" || version_.empty()) {
    version_.clear();
    return fail(type == "ERROR" ? text_at(object, {"message"}) : "an event makes no sense");
  }
  pauses_ = 0;
  if (type == "DELETED") {
    objects_.erase(text_at(object, {"metadata", "name"}));
  } else if (type == "BOOKMARK" || !keep(objects_, object)) {
    return;
  }
  on_change_();
}

void Watch::on_end() {
  if (status_ == 200 && api_.loop.now() - begun_ns_ > api_.config.round_ns()) pauses_ = 0;
  if (status_ == 200) return pause(false);
  version_.clear();
  fail(fmt::format("{} {}", status_, text_at(parse_object(unread_), {"message"})));
}

void Watch::expire() {
  api_.log(fmt::format("kubernetes: the watch of {} has expired, so they are listed", resource_));
  version_.clear();
  pause(false);
}

void Watch::fail(const std::string& trouble) {
  api_.on_failure("watch " + resource_, trouble);
  pause(true);
}

void Watch::pause(bool failed) {
  stream_.cancel();
  timer_.set_after((api_.config.round_ns() << std::min(pauses_++, kPauseDoublings)) /
                   kPausesInRound);
  if (failed && !std::exchange(failing_, true)) on_change_();
}

}  // namespace tokenyard::cluster
