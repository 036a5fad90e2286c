#include "gateway/context.h"

#include <fmt/chrono.h>

#include <algorithm>

#include "base/text.h"
#include "io/timestamp.h"

namespace tokenyard::gateway {
namespace {

template <typename Classes>
auto class_named(Classes& classes, std::string_view name) {
  return std::ranges::find_if(classes, [&](auto& c) { return same_class_name(c.name, name); });
}

}  // namespace

Context::Context(http::Loop& event_loop) : loop(event_loop), log_(STDERR_FILENO) {}

void Context::set_config(std::shared_ptr<const Config> config) {
  config_ = std::move(config);
  // One that has gone must not go on outranking the rest.
  for (RequestClass& old : classes_) old.priority = config_->classes.front().priority;
  for (const RequestClass& entry : config_->classes) {
    const auto known = class_named(classes_, entry.name);
    (known == classes_.end() ? classes_.emplace_back() : *known) = entry;
  }
}

std::optional<int> Context::find_class(std::string_view name) const {
  const std::vector<RequestClass>& present = config_->classes;
  const auto found = name.empty() ? present.begin() : class_named(present, name);
  if (found == present.end()) return std::nullopt;
  return class_named(classes_, found->name) - classes_.begin();
}

void Context::write_log(std::string_view text) {
  log_.add(fmt::format("{} {}", utc_text(http::monotonic_ns()), printable(text)));
}

Nanos since_epoch(Nanos instant) { return wall_clock_ns() - (http::monotonic_ns() - instant); }

std::string utc_text(Nanos instant) {
  const Nanos wall = since_epoch(instant);
  return fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(wall / kSecond), wall % kSecond / kMillisecond);
}

}  // namespace tokenyard::gateway
