#include "kernel/knobs.h"

#include <algorithm>

#include "base/text.h"

namespace tokenyard::kernel {
namespace {

constexpr size_t kMostChoices = 32;

}  // namespace

std::vector<Choice> choices_in(const std::string& source) {
  constexpr std::string_view kStart = "constexpr int ", kMark = "// tune:";
  std::vector<Choice> choices;
  for (const std::string_view line : split(source, '\n')) {
    const size_t equals = line.find('='), end = line.find(';'), mark = line.find(kMark);
    if (!line.starts_with(kStart) || mark > line.size() || equals > end || end > mark) continue;
    const std::string_view digits = trim(line.substr(equals + 1, end - equals - 1));
    const std::optional<int64_t> value = parse_integer(digits);
    if (!value || choices.size() == kMostChoices) continue;
    const size_t first = digits.data() - source.data();
    Choice choice{std::string(trim(line.substr(kStart.size(), equals - kStart.size()))),
                  *value,
                  {*value},
                  first,
                  first + digits.size()};
    for (std::string_view word : split(line.substr(mark + kMark.size()), ' ')) {
      if (word.ends_with(',')) word.remove_suffix(1);
      const std::optional<int64_t> other = parse_integer(word);
      if (other && std::ranges::count(choice.values, *other) == 0 &&
          choice.values.size() < kMostChoices)
        choice.values.push_back(*other);
    }
    std::ranges::sort(choice.values);
    choices.push_back(std::move(choice));
  }
  return choices;
}

std::string text_of(const lab::Artifact& artifact) {
  std::string text;
  size_t done = 0;
  for (const Choice& choice : choices_in(artifact.source)) {
    const auto given = artifact.constants.find(choice.name);
    if (given == artifact.constants.end()) continue;
    text += artifact.source.substr(done, choice.first - done) +
            std::to_string(std::llround(given->second));
    done = choice.end;
  }
  return text + artifact.source.substr(done);
}

}  // namespace tokenyard::kernel
