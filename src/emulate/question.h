#pragma once

#include <memory>
#include <string>
#include <vector>

#include "emulate/engine.h"
#include "wire/api.h"

namespace tokenyard::emulate {

// Thrown for a request that vLLM would not take, in its words where it has any.
struct Refusal {
  int status = 400;
  std::string message;
};

// What a request asks for.
struct Question {
  wire::Api api = wire::Api::kChat;
  std::string model;
  bool stream = false;
  bool wants_usage = false;
  bool limited = false;               // It gave the length of its answer.
  std::vector<Engine::Order> orders;  // One, or one for each input to embed.

  std::vector<uint64_t> input_hashes;
  int dimensions = 0;
  bool base64 = false;
};

// Reads requests for one engine, which answers to the given names of models.
class QuestionReader {
 public:
  QuestionReader(const Engine& engine, std::vector<std::string> models);
  ~QuestionReader();

  Question read(wire::Api api, std::string& body);  // Throws Refusal.

 private:
  struct Parsers;

  void check(const Engine::Order& order) const;

  const Engine& engine_;
  std::vector<std::string> models_;
  std::unique_ptr<Parsers> parsers_;
};

}  // namespace tokenyard::emulate
