#include "emulate/words.h"

#include "base/random.h"
#include "wire/request.h"

namespace tokenyard::emulate {
namespace {

constexpr std::string_view kWords =
    " the and for are but not you all any can had her was one our out"
    " day get has him his how man new now old see two way who boy did"
    " its let put say she too use act add age air arm art bad bed big"
    " box car cut dog end eye far few fly fun hot job key law low map";
constexpr size_t kWordCount = kWords.size() / wire::kBytesPerToken;

}  // namespace

std::string_view word_for(uint64_t number) {
  return kWords.substr(number % kWordCount * wire::kBytesPerToken, wire::kBytesPerToken);
}

std::string prompt_text(const Request& request, int64_t id, uint64_t salt) {
  std::string text;
  text.reserve(static_cast<size_t>(request.input_tokens) * wire::kBytesPerToken);
  int32_t tokens = 0;
  const auto fill = [&](uint64_t seed, int32_t end_token) {
    for (Random random(seed); tokens < end_token; ++tokens) text += word_for(random.bits());
  };
  for (const PrefixSegment& segment : request.prefix)
    fill(mix(salt, segment.key), segment.end_token);
  fill(mix(~salt, id), request.input_tokens);
  return text;
}

}  // namespace tokenyard::emulate
