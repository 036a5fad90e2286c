#pragma once

#include <deque>
#include <functional>
#include <map>

#include "adapt/vetting.h"
#include "http/fetch.h"
#include "mediate/allowance.h"
#include "mediate/repertoire.h"

// Streams between two gateways. The edge lists the codecs that it has in a request's header, and
// the cluster names its own in the answer's. If the edge has that one, the body is frames.
// Otherwise it is plain events, and the edge fetches the codec for next time.

namespace tokenyard::mediate {

class Mediator;

inline constexpr std::string_view kLinkHeader = "x-tokenyard-link";
inline constexpr std::string_view kLinkType = "application/vnd.tokenyard.link";
inline constexpr std::string_view kCodecsPath = "/link/codecs/";

// What a gateway knows of its links, in both directions.
class Links {
 public:
  // Runs `work` on another thread, and then `done` on the loop's.
  using RunAside = std::function<void(std::function<void()> work, std::function<void()> done)>;

  Links(http::Loop& loop, RunAside run_aside) : loop_(loop), run_aside_(std::move(run_aside)) {}

  // As the edge.
  std::string greeting(const http::Origin& cluster);
  adapt::ModulePtr codec_of(const http::Origin& cluster, std::string_view digest);
  void fetch(const std::shared_ptr<http::Origin>& cluster, const std::string& digest,
             std::string_view credentials);
  void distrust(const http::Origin& cluster);

  // As the cluster: a few streams, always redacted, from which the evolver derives a codec.
  bool wants_recording() { return allowance_.take(loop_.now()); }
  void keep(const adapt::Recording& events);
  const std::deque<adapt::Recording>& recordings() const { return recordings_; }
  int64_t recorded() const { return recorded_; }

  double plain_bytes = 0;
  double sent_bytes = 0;

 private:
  struct Peer {
    std::deque<adapt::ModulePtr> codecs;  // The newest first. Older ones serve answers under way.
    Nanos used_ns = 0;
    Nanos next_fetch_ns = 0;
    std::unique_ptr<http::Fetch> fetch;
  };

  void verify(const std::string& cluster, const std::string& digest, std::string bytes);

  http::Loop& loop_;
  RunAside run_aside_;
  std::map<std::string, Peer> peers_;
  std::deque<adapt::Recording> recordings_;
  int64_t recorded_ = 0;
  Allowance allowance_{0.2, 8};
};

// The edge's end of one answer: it hands on plain events, whatever came.
class LinkReader : public http::Listener {
 public:
  LinkReader(Links& links, std::function<void()> hang_up)
      : links_(links), hang_up_(std::move(hang_up)) {}

  // `cluster` is null for a back end that is no link.
  void begin(http::Listener& next, std::shared_ptr<http::Origin> cluster,
             std::string_view credentials);

  void on_head(const http::Head& head) override;
  void on_body(std::string_view bytes) override;
  void on_end() override;
  void on_failure(const http::Failure& failure) override { next_->on_failure(failure); }

 private:
  void fail(const std::string& reason);

  Links& links_;
  std::function<void()> hang_up_;
  http::Listener* next_ = nullptr;
  std::shared_ptr<http::Origin> cluster_;
  std::string credentials_;
  adapt::ModulePtr codec_;
  std::unique_ptr<adapt::Run> decoder_;
  std::string partial_;
};

// The cluster's end of one stream. Each code is decoded again before it is sent, and from the first
// that does not match, events go as they are.
class LinkWriter {
 public:
  LinkWriter(Mediator& mediator, std::string_view greeting);

  // The head that the edge is to get, and the codec to name in it; empty if there is none.
  http::Head announce(const http::Head& head) const;
  std::string_view digest() const;

  std::string_view write(std::string_view event);  // Valid until the next call.
  void conclude();

 private:
  std::optional<std::string_view> encode(std::string_view event);

  Links& links_;
  PlayerPtr codec_;
  PlayerPtr shadow_;
  bool agreed_ = false;
  std::unique_ptr<adapt::Run> encoder_;
  std::unique_ptr<adapt::Run> checker_;
  adapt::Refusal fault_;
  std::string frame_;
  std::optional<adapt::Recording> recording_;
};

}  // namespace tokenyard::mediate
