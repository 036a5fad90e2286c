#pragma once

#include <optional>
#include <string>

#include "base/error.h"
#include "io/download.h"
#include "lab/budget.h"
#include "lab/conversation.h"
#include "lab/journal.h"

namespace tokenyard::lab {

struct Endpoint {
  std::string url;  // Up to, and without, "/chat/completions".
  std::string model;
  std::string key;
  Nanos timeout_ns = 600 * kSecond;
  int64_t context_tokens = 32'768;
  uint64_t seed = 0;
};

// Completes a user's address, checks that it answers, and takes its only model if none is named.
// Throws Error.
void reach(Endpoint& endpoint);

// A model at an OpenAI-compatible endpoint, for one thread. Every attempt is journalled, and a turn
// that the journal has is not asked again.
class Chat {
 public:
  Chat(Endpoint endpoint, Journal& journal, int64_t context, Budget& budget);

  // A reply that fits `schema`; nothing once the budget is spent. Throws Error if there is none
  // after several attempts, or if the endpoint refuses.
  std::optional<Json> ask(const std::string& role, Conversation& conversation, const Json& schema);

 private:
  enum class Format { kSchema, kObject, kPlain };  // Not every server takes the stricter ones.

  Json request(const Call& call, const Conversation& conversation, const Json& schema,
               int64_t reply_tokens, int attempt) const;
  std::optional<Download> send(const Json& request, Call& call) const;
  bool adapt(const std::string& refusal);
  void pause(Nanos wanted_ns) const;

  Endpoint endpoint_;
  Journal& journal_;
  int64_t context_;
  Budget& budget_;
  std::map<std::string, int64_t> turns_;  // By role.
  Format format_ = Format::kSchema;
  const char* limit_name_ = "max_tokens";
  bool sends_seed_ = true;
};

}  // namespace tokenyard::lab
