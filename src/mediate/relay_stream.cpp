#include <utility>

#include "base/text.h"
#include "mediate/relay.h"

namespace tokenyard::mediate {
namespace {

bool is_done(const adapt::Frame& frame) { return trim(frame.message.text) == adapt::kDoneMarker; }

}  // namespace

StreamRelay::StreamRelay(Case& the_case, const http::Head& head)
    : Relay(the_case, head,
            {head.status, adapt::Framing::kEvents, head.has_type(http::kEventStreamType)}),
      has_events_(head.has_type(http::kEventStreamType)) {}

// Any other type must wait until the first message shows whether it will be rewritten.
void StreamRelay::begin() {
  if (has_events_) send_head();
}

void StreamRelay::on_body(std::string_view bytes) {
  if (aside_) return case_.send_body(bytes);
  if (holding_) return hold(bytes);
  if (mute_) case_.send_body(bytes);
  framer_.add(bytes);
  drain();
  if (framer_.lost()) let_go();
}

void StreamRelay::drain() {
  while (!holding_ && !case_.cancelled()) {
    const std::optional<adapt::Frame> frame = framer_.next();
    if (!frame) return;
    take(*frame);
  }
}

void StreamRelay::take(const adapt::Frame& frame) {
  if (!frame.has_message || ended_) {
    // Comments keep a connection alive, but what lies between values is no event.
    const bool fits = !healer_.rewrites() || (!ended_ && trim(frame.raw).starts_with(':'));
    if (!head_sent_ && held_.size() < adapt::kMaxMessageBytes) {
      held_ += frame.raw;
    } else if (fits && !mute_) {
      if (!head_sent_) {
        send_head();
        case_.send_body(std::exchange(held_, {}));
      }
      case_.send_body(frame.raw);
    }
  } else if (is_done(frame)) {
    ended_ = true;
    const bool proper = frame.framing == adapt::Framing::kEvents && frame.message.name.empty();
    send(healer_.end(true, proper), frame.raw);
  } else if (frame.framing == adapt::Framing::kEvents && has_events_ &&
             healer_.waves_on(frame.raw)) {
    case_.send_body(frame.raw);
  } else {
    send(healer_.take(frame.message, frame.framing), frame.raw);
  }
}

void StreamRelay::send(Healer::Step step, std::string_view raw) {
  if (mute_) return;
  if (step == Healer::Step::kRewritten) {
    held_.clear();
    send_head(http::kEventStreamType);
    return case_.send_body(healer_.output());
  }
  if (step == Healer::Step::kStuck) {
    holding_ = true;
    held_.append(raw).append(framer_.rest());
    wait_.emplace(case_.mediator, [this](adapt::AdapterPtr answer) { resume(std::move(answer)); });
    return;
  }
  send_head();
  case_.send_body(std::exchange(held_, {}));
  case_.send_body(raw);
  // From here on the client gets bytes as they come, as it would without us.
  mute_ = healer_.gave_up() || !has_events_;
  if (mute_) case_.send_body(framer_.rest());
}

void StreamRelay::hold(std::string_view raw) {
  held_ += raw;
  if (held_.size() > adapt::Sample::kMaxBytes) wait_->give_up();
}

// The evolver is shown a stream only when it is whole, since no part explains itself.
void StreamRelay::ask() {
  adapt::Sample sample = healer_.sample();
  adapt::Framer framer;
  framer.add(held_);
  framer.close();
  while (const std::optional<adapt::Frame> frame = framer.next()) {
    if (!frame->has_message) continue;
    if ((sample.done = is_done(*frame))) break;
    sample.answer.push_back({std::string(frame->message.text), std::string(frame->message.name)});
  }
  wait_->ask(std::move(sample));
}

void StreamRelay::resume(adapt::AdapterPtr answer) {
  healer_.assist(std::move(answer));
  holding_ = false;
  framer_ = {};
  on_body(std::exchange(held_, {}));
  if (closed_) on_end();
}

void StreamRelay::let_go() {
  if (holding_) wait_->give_up();
  if (std::exchange(aside_, true) || mute_) return;
  // Half a message would spoil the events that were made of the others.
  if (healer_.rewrites() && !framer_.lost()) return;
  send_head();
  case_.send_body(std::exchange(held_, {}));
  case_.send_body(framer_.rest());
}

void StreamRelay::on_end() {
  closed_ = true;
  if (!holding_ && !aside_) {
    framer_.close();
    drain();
  }
  if (holding_) return ask();
  // Where only a closed connection shows the end, it may as well be a crash.
  const bool framed = head_.is_framed();
  if (!aside_ && !case_.cancelled() && !std::exchange(ended_, true) &&
      (framed || healer_.may_be_whole()))
    send(healer_.end(false, false), {});
  let_go();
  send_head();
  case_.send_end();
}

}  // namespace tokenyard::mediate
