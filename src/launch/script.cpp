#include "launch/script.h"

namespace tokenyard {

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
