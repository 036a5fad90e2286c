#include "fuzz/target.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <utility>

#include "base/text.h"
#include "io/file.h"

namespace tokenyard {
namespace {

std::vector<FuzzTarget>& registered_targets() {
  static std::vector<FuzzTarget> targets;
  return targets;
}

// Code, and most messages, have other marks.
bool is_list_of_names(std::string_view literal) {
  return std::ranges::all_of(literal, [](unsigned char c) {
    return std::isalnum(c) || c == '_' || c == '.' || c == '-' || c == ' ';
  });
}

}  // namespace

std::optional<Error> FuzzTarget::refusal(std::string_view bytes, const TempDir& dir) const {
  try {
    read(bytes, dir);
    return std::nullopt;
  } catch (const Error& error) {
    const std::string shown = error.what() + (" / " + error.hint());
    if (error.hint().empty() || printable(shown) != shown) {
      throw std::logic_error("an error lacks a hint or has a control code: " + printable(shown));
    }
    return error;
  }
}

std::vector<std::string> FuzzTarget::seeds() const {
  return make_seeds ? make_seeds() : checkout_files({"tests/fuzz/seeds/" + name});
}

std::vector<std::string> FuzzTarget::dictionary() const {
  std::set<std::string> words;
  for (const std::string& source : checkout_files(sources)) {
    for (const std::string_view between_quotes : split(source, '"')) {
      if (!is_list_of_names(between_quotes)) continue;
      const bool sentence = between_quotes.find_first_of("_.") == std::string_view::npos &&
                            between_quotes.find(' ') != std::string_view::npos;
      if (sentence) continue;
      for (const std::string_view word : split(between_quotes, ' ')) words.emplace(word);
    }
  }
  return {words.begin(), words.end()};
}

FuzzRegistration::FuzzRegistration(FuzzTarget target) {
  registered_targets().push_back(std::move(target));
}

const std::vector<FuzzTarget>& fuzz_targets() { return registered_targets(); }

std::vector<std::string> checkout_files(const std::vector<std::string>& paths) {
  constexpr size_t kLargestFile = 1 << 20;
  std::set<std::filesystem::path> files;
  for (const std::string& path : paths) {
    const auto whole = std::filesystem::path(TOKENYARD_SOURCE_DIR) / path;
    if (is_directory(whole)) {
      for (const auto& entry : std::filesystem::directory_iterator(whole)) files.insert(entry);
    } else {
      files.insert(whole);
    }
  }
  std::vector<std::string> contents;
  contents.reserve(files.size());
  for (const auto& file : files) contents.push_back(read_file(file, kLargestFile));
  return contents;
}

}  // namespace tokenyard
