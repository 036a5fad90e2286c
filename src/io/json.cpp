#include "io/json.h"

#include <fmt/core.h>
#include <iconv.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <string>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

// A document starts with an ASCII character, so without a mark a zero byte tells the order.
const char* wide_encoding(std::string_view bytes) {
  if (bytes.size() < 2) return nullptr;
  if (bytes.starts_with("\xff\xfe") || (bytes[0] != 0 && bytes[1] == 0)) return "UTF-16LE";
  if (bytes.starts_with("\xfe\xff") || (bytes[0] == 0 && bytes[1] != 0)) return "UTF-16BE";
  return nullptr;
}

std::string to_utf8(std::string bytes, std::string_view source) {
  const char* encoding = wide_encoding(bytes);
  if (!encoding) return bytes;
  std::string text(bytes.size() * 2, '\0');
  char* input = bytes.data();
  char* output = text.data();
  size_t input_left = bytes.size();
  size_t output_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) != -1) {
    iconv(converter, &input, &input_left, &output, &output_left);
    iconv_close(converter);
  }
  if (input_left > 0) {
    throw Error(fmt::format("{} is neither UTF-8 nor valid UTF-16", printable(source)),
                "check that it is a JSON file, and save it as UTF-8");
  }
  text.resize(text.size() - output_left);
  return text;
}

std::string place(std::string_view source, std::string_view text, size_t offset) {
  const std::string_view before = text.substr(0, offset);
  return fmt::format("{}:{}", printable(source),
                     1 + std::count(before.begin(), before.end(), '\n'));
}

size_t end_of_string(std::string_view text, size_t at) {
  for (++at; at < text.size() && text[at] != '"'; ++at) at += text[at] == '\\';
  return std::min(at + 1, text.size());
}

size_t non_finite_length(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

// Replaces Python's words, and limits nesting, because copying or printing a value recurses.
std::string standardize(std::string_view text, std::string_view source) {
  std::string result;
  result.reserve(text.size());
  int depth = 0;
  for (size_t at = 0; at < text.size();) {
    const char c = text[at];
    if (c == '"') {
      const size_t end = end_of_string(text, at);
      result += text.substr(at, end - at);
      at = end;
    } else if (const size_t length = non_finite_length(text.substr(at))) {
      result += "null";
      at += length;
    } else {
      depth += (c == '[' || c == '{') - (c == ']' || c == '}');
      if (depth > kDeepestJson) {
        throw Error(fmt::format("{}: JSON is nested deeper than the limit of {} levels",
                                place(source, text, at), kDeepestJson),
                    "check that this is the file you meant");
      }
      result += text[at++];
    }
  }
  return result;
}

// The cause in one of the library's messages, which reads "[id] where - cause; last read: ...".
std::string cause_of(std::string_view message) {
  message = message.substr(0, message.find("; last read"));
  const size_t dash = message.find(" - ");
  return printable(message.substr(dash == std::string_view::npos ? 0 : dash + 3, 120));
}

std::string_view text_around(std::string_view text, size_t offset) {
  const size_t line = text.substr(0, offset).rfind('\n') + 1;
  text.remove_prefix(std::max(line, offset - std::min<size_t>(offset, 40)));
  return trim(text.substr(0, std::min<size_t>(text.find('\n'), 60)));
}

}  // namespace

nlohmann::json parse_json(std::string_view bytes, std::string_view source) {
  const std::string text = standardize(to_utf8(std::string(bytes), source), source);
  if (trim(text).empty()) {
    throw Error(fmt::format("{} is empty", printable(source)), "copy or download the file again");
  }
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    const size_t offset = std::clamp<size_t>(error.byte, 1, text.size()) - 1;
    throw Error(fmt::format("{}: invalid JSON near {}: {}", place(source, text, offset),
                            quote(text_around(text, offset)), cause_of(error.what())),
                "look there for a missing or extra comma, quote or bracket; JSON has no comments");
  } catch (const nlohmann::json::out_of_range& error) {
    const std::string_view message = error.what();
    const std::string_view number = split(message, '\'').at(1);
    throw Error(fmt::format("{}: the number {} is too large",
                            place(source, text, text.find(number)), quote(number)),
                "correct the number");
  }
}

std::string json_string(std::string_view text) {
  const auto plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (std::ranges::all_of(text, plain)) return fmt::format("\"{}\"", text);
  return json_text(nlohmann::json(text));
}

}  // namespace tokenyard
