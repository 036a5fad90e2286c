#pragma once

#include "adapt/framer.h"
#include "mediate/healer.h"

namespace tokenyard::mediate {

// A wait for the evolver's answer, which ends at the deadline if none has come.
class Wait {
 public:
  using Over = std::function<void(adapt::AdapterPtr)>;

  Wait(Mediator& mediator, Over over);
  void ask(adapt::Sample sample);  // Perhaps later than the wait began.
  void give_up() { finish(nullptr); }

 private:
  void finish(adapt::AdapterPtr answer);

  Mediator& mediator_;
  Over over_;
  http::Timer timer_;
  std::shared_ptr<void> seat_ = mediator_.questions.seat();
  std::shared_ptr<Questions::Question> question_;
};

// Carries one answer from the back end to the exchange, through a healer. What is not rewritten
// goes on byte for byte.
class Relay {
 public:
  virtual ~Relay() = default;
  virtual void on_body(std::string_view bytes) = 0;
  virtual void on_end() = 0;
  virtual void let_go() = 0;  // Sends on all that it holds, as it came.

  void conclude() { healer_.conclude(); }

 protected:
  Relay(Case& the_case, http::Head head, const adapt::Envelope& envelope)
      : case_(the_case), head_(std::move(head)), healer_(the_case, envelope) {}

  // Once. It has the back end's type and length unless `type` is given.
  void send_head(std::string_view type = {}, std::optional<uint64_t> length = {});

  Case& case_;
  http::Head head_;
  Healer healer_;
  bool head_sent_ = false;
  bool aside_ = false;  // All bytes go straight on.
  std::optional<Wait> wait_;
};

class WholeRelay : public Relay {
 public:
  WholeRelay(Case& the_case, const http::Head& head);

  void on_body(std::string_view bytes) override;
  void on_end() override;
  void let_go() override;

  int status() const { return head_.status; }
  std::string_view held() const { return body_; }

 private:
  size_t limit_bytes_;
  std::string body_;
};

class StreamRelay : public Relay {
 public:
  StreamRelay(Case& the_case, const http::Head& head);

  void begin();
  void on_body(std::string_view bytes) override;
  void on_end() override;
  void let_go() override;

 private:
  void drain();
  void take(const adapt::Frame& frame);
  void send(Healer::Step step, std::string_view raw);
  void hold(std::string_view raw);
  void ask();
  void resume(adapt::AdapterPtr answer);

  bool has_events_;  // By its content type.
  adapt::Framer framer_;
  std::string held_;
  bool holding_ = false;
  bool closed_ = false;  // By the back end.
  bool ended_ = false;   // For the healer.
  bool mute_ = false;    // It goes on unchanged, and is only being recorded.
};

// A copy with other values, or none, for its content type and length.
http::Head with_content(const http::Head& head, std::string_view type,
                        std::optional<uint64_t> length);

}  // namespace tokenyard::mediate
