#pragma once

#include <memory>
#include <vector>

#include "emulate/engine.h"
#include "emulate/script.h"
#include "http/server.h"

namespace tokenyard::emulate {

// Carries one request's tokens from the engine to its client. Those that a slow client has not yet
// read are only a count.
class Answer : public http::Responder, Engine::Client {
 public:
  Answer(Engine& engine, http::Reply& reply, Question question, uint64_t id);

  void begin(Nanos now);

 private:
  void on_tokens(int32_t generated) override;
  void on_finish(const RequestRecord& record) override;
  void on_gone(bool stalled) override;
  void on_drained() override { write_events(); }
  void write_events();

  Engine& engine_;
  http::Reply& reply_;
  Question question_;
  std::unique_ptr<Script> script_;
  std::vector<int64_t> jobs_;
  size_t unfinished_;
  Usage usage_;
  int32_t generated_ = 0;
  int32_t written_ = 0;
  std::string event_;
};

}  // namespace tokenyard::emulate
