#pragma once

#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "cli/command.h"
#include "report/request_columns.h"

namespace tokenyard {

// A console that keeps all that a command says.
class Recording final : public Console {
 public:
  explicit Recording(bool keep_requests) : keep_requests_(keep_requests) {}

  // As the program does once it has parsed its arguments. An Error is kept too.
  void run(const Command& command, Settings settings);

  bool wants(Form form) const override { return form != Form::kRequests || keep_requests_; }
  void print(Form form, std::string_view output) override;
  void keep(RequestColumns&& columns) override { requests.push_back(std::move(columns)); }
  void note(std::string_view remark) override;

  std::string notes_text() const;  // As a terminal shows them.

  std::string text;
  std::string json;
  std::vector<std::string> remarks;
  std::vector<RequestColumns> requests;
  std::optional<Error> error;

 private:
  bool keep_requests_;
  std::mutex mutex_;
};

}  // namespace tokenyard
