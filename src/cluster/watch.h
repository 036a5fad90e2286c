#pragma once

#include <nlohmann/json.hpp>

#include "cluster/kube_api.h"

namespace tokenyard::cluster {

// Keeps a copy of the objects that a selector picks: lists them, and then follows their changes.
// While the server cannot be reached, the copy stays as it was.
class Watch : http::Listener {
 public:
  using Objects = std::map<std::string, nlohmann::json>;  // By name.

  // `on_change` must not destroy it.
  Watch(KubeApi& api, std::string_view group, std::string resource, std::string_view selector,
        std::function<void()> on_change);

  const Objects& objects() const { return objects_; }
  std::optional<Nanos> listed_ns() const { return listed_ns_; }  // When the last list came.
  bool current() const { return listed_ns_ && !failing_; }
  void list_again();  // Unless it is doing so.

 private:
  void begin();
  void list(const std::string& page);
  void on_page(const KubeCall::Answer& answer);
  bool keep(Objects& objects, const nlohmann::json& object);
  void on_event(std::string_view line);
  void expire();
  void pause(bool failed);
  void fail(const std::string& trouble);

  void on_head(const http::Head& head) override;
  void on_body(std::string_view bytes) override;
  void on_end() override;
  void on_failure(const http::Failure& failure) override { fail(failure.reason); }

  KubeApi& api_;
  std::string resource_;
  std::string target_;
  std::function<void()> on_change_;
  Objects objects_;
  Objects pages_;
  std::string version_;  // Where a watch resumes; empty if a list must come first.
  std::optional<Nanos> listed_ns_;
  bool failing_ = false;
  int pauses_ = 0;  // Since a watch last made progress.
  Nanos begun_ns_ = 0;
  int status_ = 0;
  std::string unread_;
  KubeCall list_;
  http::Call stream_;
  http::Timer timer_;  // For the next attempt, or the end of one that has hung.
};

}  // namespace tokenyard::cluster
