#include "report/document.h"

#include <cctype>
#include <utility>

#include "base/text.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

// An underscore within a word is no emphasis, and names are full of them.
std::string markdown_text(std::string_view prose) {
  const std::string plain = printable(prose);
  const auto is_letter = [&](size_t at) {
    return at < plain.size() && std::isalnum(static_cast<unsigned char>(plain[at]));
  };
  std::string escaped;
  for (size_t i = 0; i < plain.size(); ++i) {
    const bool special =
        plain[i] == '_' ? !is_letter(i - 1) || !is_letter(i + 1)
                        : std::string_view("\\`*[]<&|#~$").find(plain[i]) != std::string_view::npos;
    if (special) escaped += '\\';
    escaped += plain[i];
  }
  return escaped;
}

}  // namespace

void Document::start_block(bool is_item) {
  if (std::exchange(in_list_, is_item) && is_item) return;
  if (!markdown_.empty()) markdown_ += '\n';
  if (!text_.empty()) text_ += '\n';
}

void Document::heading(std::string_view title) {
  start_block();
  text_ += printable(title) + "\n";
  markdown_ += (markdown_.empty() ? "# " : "## ") + markdown_text(title) + "\n";
}

void Document::paragraph(std::string_view prose) {
  start_block();
  text_ += wrap(printable(prose), "  ");
  markdown_ += markdown_text(prose) + "\n";
}

void Document::item(std::string_view prose) {
  start_block(true);
  text_ += wrap(printable(prose), "    ").replace(2, 1, "-");
  markdown_ += "- " + markdown_text(prose) + "\n";
}

void Document::command(std::string_view line) {
  start_block();
  text_ += "    " + printable(line) + "\n";
  markdown_ += "    " + printable(line) + "\n";
}

void Document::table(std::string_view alignment, const Rows& rows) {
  start_block();
  TextTable plain(alignment);
  for (const std::vector<std::string>& row : rows) {
    plain.add(row);
    for (size_t i = 0; i < alignment.size(); ++i)
      markdown_ += "| " + (i < row.size() ? markdown_text(row[i]) : "") + " ";
    markdown_ += "|\n";
    if (&row != rows.data()) continue;
    for (const char side : alignment) markdown_ += side == 'l' ? "|---" : "|--:";
    markdown_ += "|\n";
  }
  text_ += plain.render();
}

}  // namespace tokenyard
