#include "mediate/relay.h"

#include "base/text.h"

namespace tokenyard::mediate {
namespace {

// Beyond it, a body is held only where there is reason to.
constexpr size_t kUsualBodyBytes = 256 << 10;

bool is_json_type(const http::Head& head) {
  const std::string type = lower(trim(split(head.find("content-type"), ';').front()));
  return type == "application/json" || type.ends_with("+json");
}

}  // namespace

http::Head with_content(const http::Head& head, std::string_view type,
                        std::optional<uint64_t> length) {
  http::Head copy;
  copy.status = head.status;
  copy.content_length = length;
  for (size_t i = 0; i < head.size(); ++i) {
    if (!http::same_name(head[i].name, "content-type")) copy.add(head[i].name, head[i].value);
  }
  copy.add("content-type", type);
  // It still shows where the answer ends.
  if (head.content_length && !length) copy.add("transfer-encoding", "chunked");
  return copy;
}

Wait::Wait(Mediator& mediator, Over over)
    : mediator_(mediator), over_(std::move(over)), timer_(mediator.loop, [this] { give_up(); }) {
  timer_.set_after(mediator.options().deadline_ns);
}

void Wait::ask(adapt::Sample sample) {
  question_ =
      mediator_.questions.ask(std::move(sample), mediator_.options().share_text,
                              [this](adapt::AdapterPtr answer) { finish(std::move(answer)); });
}

void Wait::finish(adapt::AdapterPtr answer) {
  timer_.cancel();
  seat_.reset();
  question_.reset();
  if (over_) std::exchange(over_, nullptr)(std::move(answer));
}

void Relay::send_head(std::string_view type, std::optional<uint64_t> length) {
  if (std::exchange(head_sent_, true)) return;
  if (type.empty()) return case_.send_head(head_);
  case_.send_head(with_content(head_, type, length));
}

WholeRelay::WholeRelay(Case& the_case, const http::Head& head)
    : Relay(the_case, head, {head.status, adapt::Framing::kWhole, is_json_type(head)}),
      limit_bytes_(healer_.is_thorough() ? adapt::kMaxMessageBytes : kUsualBodyBytes) {}

void WholeRelay::on_body(std::string_view bytes) {
  if (aside_) return case_.send_body(bytes);
  body_ += bytes;
  if (std::max<uint64_t>(body_.size(), head_.content_length.value_or(0)) > limit_bytes_) let_go();
}

void WholeRelay::let_go() {
  aside_ = true;
  send_head();
  case_.send_body(std::exchange(body_, {}));
}

void WholeRelay::on_end() {
  if (aside_) return case_.send_end();
  switch (healer_.take({body_}, adapt::Framing::kWhole)) {
    case Healer::Step::kStuck: {
      adapt::Sample sample = healer_.sample();
      sample.answer = {{body_}};
      wait_.emplace(case_.mediator, [this](adapt::AdapterPtr answer) {
        healer_.assist(std::move(answer));
        on_end();
      });
      return wait_->ask(std::move(sample));
    }
    case Healer::Step::kRewritten:
      send_head("application/json", healer_.output().size());
      case_.send_body(healer_.output());
      break;
    case Healer::Step::kUnchanged: let_go();
  }
  case_.send_end();
}

}  // namespace tokenyard::mediate
