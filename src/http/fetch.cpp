#include "http/fetch.h"

#include <fmt/core.h>

namespace tokenyard::http {

Fetch::Fetch(Loop& loop, size_t limit_bytes)
    : limit_bytes_(limit_bytes), call_(loop, *this), timer_(loop, [this] {
        on_failure({Failure::Kind::kBroken, "it did not answer in time"});
      }) {}

void Fetch::start(std::shared_ptr<Origin> origin, const Outgoing& request, Nanos timeout_ns,
                  Done done) {
  result_ = {};
  done_ = std::move(done);
  timer_.set_after(timeout_ns);
  call_.start(std::move(origin), request);
}

void Fetch::cancel() {
  call_.cancel();
  timer_.cancel();
}

void Fetch::on_body(std::string_view bytes) {
  if (result_.body.size() + bytes.size() > limit_bytes_) {
    return on_failure(
        {Failure::Kind::kBroken, fmt::format("its answer is larger than {} bytes", limit_bytes_)});
  }
  result_.body += bytes;
}

void Fetch::on_failure(const Failure& failure) {
  result_ = {.failure = failure};
  on_end();
}

void Fetch::on_end() {
  cancel();
  const Done done = std::exchange(done_, nullptr);
  done(std::exchange(result_, {}));
}

}  // namespace tokenyard::http
