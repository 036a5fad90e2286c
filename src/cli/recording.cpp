#include "cli/recording.h"

#include "base/text.h"
#include "cli/config.h"

namespace tokenyard {

void Recording::run(const Command& command, Settings settings) {
  try {
    apply_config(command, settings, *this);
    command.run(settings, *this);
  } catch (const Error& failure) {
    error = failure;
  }
}

void Recording::print(Form form, std::string_view output) {
  (form == Form::kJson ? json : text) += output;
}

void Recording::note(std::string_view remark) {
  const std::lock_guard lock(mutex_);
  remarks.push_back(printable(remark));
}

std::string Recording::notes_text() const {
  std::string lines;
  for (const std::string& remark : remarks) lines += "note: " + remark + "\n";
  return lines;
}

}  // namespace tokenyard
