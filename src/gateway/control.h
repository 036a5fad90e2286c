#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "gateway/setup.h"
#include "http/loop.h"

namespace tokenyard::gateway {

// Does on a thread of its own all that could hold up traffic: reading files, compiling policies and
// storing changes. It watches for changes by others too. Results are posted to the loop in order.
class Control {
 public:
  using Done = std::function<void(const std::optional<Error>&)>;

  struct Hooks {
    std::function<Config()> read_config;  // On any thread. Throws Error.
    std::function<void(const Setup&)> apply;
    Done on_reload;  // After each attempt, asked for or not.
  };

  // Reads everything once before it returns. Throws Error.
  Control(std::shared_ptr<http::Mailbox> loop, Hooks hooks);
  Control(const Control&) = delete;
  Control& operator=(const Control&) = delete;
  ~Control();

  const Setup& first_setup() const { return first_setup_; }
  bool has_overrides() const { return started_with_overrides_; }

  // If one fails, nothing has changed. `done` may be null.
  void reload(Done done);
  void edit(std::function<void(Editor&)> change, Done done);
  void reset(Done done);  // Drops all overrides, even if they cannot be read.
  void enqueue(std::function<void()> work, Done done);

 private:
  http::Descriptor lock_store() const;
  void run();
  void attempt(const std::function<void()>& work, const Done& done);
  void poll();
  void reload_now();
  void refresh(const std::shared_ptr<const Config>& config);
  Setup resolve(const std::shared_ptr<const Config>& config, const Overrides& overrides,
                std::vector<Policy> loaded) const;
  void publish(Setup setup, Overrides overrides);
  std::string fingerprint() const;

  std::shared_ptr<http::Mailbox> loop_;
  Hooks hooks_;
  Setup first_setup_;
  bool started_with_overrides_ = false;

  // The thread's own.
  std::optional<OverrideStore> store_;
  Setup setup_;
  Overrides overrides_;
  std::string loaded_files_;  // Fingerprints.
  std::string seen_files_;
  std::string poll_error_;

  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::pair<std::function<void()>, Done>> queue_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace tokenyard::gateway
