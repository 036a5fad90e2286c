#pragma once

#include <fmt/core.h>

#include <memory>
#include <optional>
#include <vector>

#include "gateway/config.h"
#include "gateway/stats.h"
#include "http/loop.h"
#include "io/append_log.h"

namespace tokenyard::gateway {

// What all parts of a gateway share, on the loop's thread.
class Context {
 public:
  explicit Context(http::Loop& event_loop);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context() { log_.finish(); }

  const Config& config() const { return *config_; }
  void set_config(std::shared_ptr<const Config> config);
  Nanos now() const { return loop.now(); }

  // Every class since the start, so that an index outlasts a reload.
  std::span<const RequestClass> classes() const { return classes_; }

  // Of the present configuration; the first for no name.
  std::optional<int> find_class(std::string_view name) const;

  // A line on standard error, for people. This alone may be called on any thread.
  template <typename... Arguments>
  void log(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    write_log(fmt::format(format, std::forward<Arguments>(arguments)...));
  }

  http::Loop& loop;
  Stats stats;

 private:
  void write_log(std::string_view text);

  std::shared_ptr<const Config> config_;
  std::vector<RequestClass> classes_;
  AppendLog log_;
};

// For an instant on the loop's clock.
Nanos since_epoch(Nanos instant);
std::string utc_text(Nanos instant);  // ISO 8601, to the millisecond.

}  // namespace tokenyard::gateway
