#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "lab/schema.h"

namespace tokenyard::lab {

// Messages for a model. They only grow at the end until they must be trimmed, and then by half, so
// that a server's cache of their prefix mostly holds.
class Conversation {
 public:
  Conversation(std::string instructions, std::string question);

  void add(std::string reply, std::string next_question);

  // Stands in for the turns that are trimmed next.
  void set_recap(std::string recap) { recap_ = std::move(recap); }

  // Drops old turns, and then shortens what is left. The instructions stay whole.
  void trim_to(int64_t limit);

  int64_t tokens() const;  // An estimate, on the high side.
  const std::string& question() const { return messages_.back(); }
  Json json() const;

 private:
  std::string instructions_;
  std::deque<std::string> messages_;  // The user's and the model's in turn, and the user's last.
  std::string recap_;
};

int64_t estimate_tokens(std::string_view text);

// At most that many bytes, with a mark where it was cut.
std::string clipped(std::string text, size_t bytes);

}  // namespace tokenyard::lab
