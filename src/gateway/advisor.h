#pragma once

#include "gateway/context.h"
#include "gateway/control.h"
#include "http/loop_thread.h"
#include "scale/scaler.h"

namespace tokenyard::gateway {

// Runs a scaler on a thread of its own, since it trains as it decides, and keeps its forecast in
// the state folder.
class Advisor {
 public:
  using Done = std::function<void(const Scaler&, ScaleDecision)>;

  Advisor(Context& context, Control& control, const Scaling& scaling);  // Throws Error.
  Advisor(const Advisor&) = delete;
  Advisor& operator=(const Advisor&) = delete;
  ~Advisor();

  // One at a time. A change of `scaling` keeps the forecast.
  void ask(const Scaling& scaling, const Reading& reading, Done done);
  bool busy() const { return busy_; }

 private:
  void restore();
  void rebuild(const ScalerConfig& config);
  void store(std::string saved);

  Context& context_;
  Control& control_;
  std::filesystem::path path_;  // Empty if nothing is stored.
  std::string flags_;
  std::unique_ptr<Scaler> scaler_;  // The thread's, while `busy_`.
  bool busy_ = false;
  bool storing_ = false;
  int64_t decisions_ = 0;
  http::LoopThread thread_;
};

}  // namespace tokenyard::gateway
