#include "lab/conversation.h"

#include <algorithm>

#include "base/text.h"
#include "base/units.h"

namespace tokenyard::lab {
namespace {

constexpr int64_t kBytesPerToken = 3;  // Prose has about four, and code and figures three.
constexpr int64_t kTokensPerMessage = 6;
constexpr size_t kShortestMessage = 240;

}  // namespace

int64_t estimate_tokens(std::string_view text) {
  return ceil_div(std::ssize(text), kBytesPerToken) + kTokensPerMessage;
}

std::string clipped(std::string text, size_t bytes) {
  constexpr std::string_view kMark = " [cut]";
  if (text.size() <= bytes) return text;
  text.resize(first_bytes(text, bytes - std::min(bytes, kMark.size())).size());
  return text.append(kMark);
}

Conversation::Conversation(std::string instructions, std::string question)
    : instructions_(std::move(instructions)), messages_{std::move(question)} {}

void Conversation::add(std::string reply, std::string next_question) {
  messages_.push_back(std::move(reply));
  messages_.push_back(std::move(next_question));
}

int64_t Conversation::tokens() const {
  int64_t sum = estimate_tokens(instructions_);
  for (const std::string& message : messages_) sum += estimate_tokens(message);
  return sum;
}

void Conversation::trim_to(int64_t limit) {
  if (tokens() <= limit) return;
  const int64_t goal = (limit + estimate_tokens(instructions_)) / 2;
  if (messages_.size() > 3 && !recap_.empty()) messages_.front() = recap_;
  while (messages_.size() > 3 && tokens() > goal)
    messages_.erase(messages_.begin() + 1, messages_.begin() + 3);

  while (tokens() > limit) {
    std::string& longest = *std::ranges::max_element(
        messages_, {}, [](const std::string& message) { return message.size(); });
    if (longest.size() <= kShortestMessage) return;
    const size_t excess = std::min<size_t>((tokens() - limit) * kBytesPerToken, longest.size() / 2);
    longest = clipped(longest, std::max(longest.size() - excess, kShortestMessage));
  }
}

Json Conversation::json() const {
  Json list = Json::array({{{"role", "system"}, {"content", instructions_}}});
  for (const std::string& message : messages_)
    list.push_back({{"role", list.size() % 2 == 1 ? "user" : "assistant"}, {"content", message}});
  return list;
}

}  // namespace tokenyard::lab
