#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tokenyard {

// Headings, prose and tables, for a terminal and as Markdown. All that is added stays text in both.
class Document {
 public:
  using Rows = std::vector<std::vector<std::string>>;

  void heading(std::string_view title);
  void paragraph(std::string_view prose);
  void item(std::string_view prose);
  void command(std::string_view line);
  void table(std::string_view alignment, const Rows& rows);  // As TextTable's, under the first row.

  const std::string& text() const { return text_; }
  const std::string& markdown() const { return markdown_; }

 private:
  void start_block(bool is_item = false);

  std::string text_;
  std::string markdown_;
  bool in_list_ = false;
};

}  // namespace tokenyard
