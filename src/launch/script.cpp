#include "launch/script.h"

namespace tokenyard {

std::string wrap(std::string_view text, std::string_view margin) {
  constexpr size_t kColumns = 100;
  const std::string safe = printable(text);  // A line break would end a comment.
  std::string lines;
  std::string line;
  for (const std::string_view word : split(safe, ' ')) {
    if (!line.empty() && margin.size() + line.size() + 1 + word.size() > kColumns) {
      lines += fmt::format("{}{}\n", margin, line);
      line.clear();
    }
    if (!line.empty()) line += ' ';
    line += word;
  }
  return fmt::format("{}{}{}\n", lines, margin, line);
}

void Script::note(std::string_view text) {
  if (!notes_.empty()) notes_ += "#\n";
  notes_ += wrap(text, "# ");
}

void Script::variable(std::string_view name, std::string_view code, std::string_view help) {
  settings_ += fmt::format("{0}{1}=${{{1}:-{2}}}\n", wrap(help, "# "), name, code);
}

void Script::required(std::string_view name, std::string_view help) {
  settings_ += fmt::format("{0}=${{{0}:?{1}}}\n", name, shell_word(printable(help)));
}

void Script::line(std::string_view code) { lines_ += fmt::format("{}\n", code); }

std::string Script::text() const {
  return fmt::format("#!/usr/bin/env bash\n{}set -euo pipefail\n\n{}\n{}{}exec {} \\\n  \"$@\"\n",
                     notes_, settings_, lines_, lines_.empty() ? "" : "\n",
                     join(command_, " \\\n  "));
}

}  // namespace tokenyard
