#pragma once

#include <functional>
#include <optional>
#include <string>

#include "http/client.h"

namespace tokenyard::http {

// A call whose whole answer is wanted at once, within limits of size and time.
class Fetch : Listener {
 public:
  struct Result {
    int status = 0;  // 0 with a failure.
    std::string body;
    std::optional<Failure> failure;
  };
  using Done = std::function<void(const Result&)>;

  Fetch(Loop& loop, size_t limit_bytes);

  // Cancels the one before. `done` may start another, or destroy this.
  void start(std::shared_ptr<Origin> origin, const Outgoing& request, Nanos timeout_ns, Done done);
  void cancel();
  bool active() const { return call_.active(); }

 private:
  void on_head(const Head& head) override { result_.status = head.status; }
  void on_body(std::string_view bytes) override;
  void on_end() override;
  void on_failure(const Failure& failure) override;

  size_t limit_bytes_;
  Call call_;
  Timer timer_;
  Result result_;
  Done done_;
};

}  // namespace tokenyard::http
