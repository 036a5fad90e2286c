#include "io/line_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

using namespace std::string_view_literals;

constexpr size_t kNoLine = std::string::npos;
constexpr size_t kPreviewLines = 100;
constexpr size_t kPreviewBytes = 1 << 20;

struct BinaryFormat {
  std::string_view magic;
  std::string_view name;
  const char* hint;
};

constexpr auto kBinaryFormats = std::to_array<BinaryFormat>({
    {"PK\x03\x04", "a workbook or zip archive", "save the sheet as CSV, or unpack the archive"},
    {"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"},
    {"PAR1\x15", "Parquet", "export it as CSV or JSON lines"},
    {"\x28\xb5\x2f\xfd", "compressed with zstd", "unpack it with zstd -d"},
    {"\xfd\x37zXZ", "compressed with xz", "unpack it with xz -d"},
    {"BZh91AY", "compressed with bzip2", "unpack it with bzip2 -d"},
    {"\x1f\x8b", "compressed twice", "unpack it once with gzip -d"},
    {"\xff\xfe\0\0"sv, "UTF-32", "save it as UTF-8"},
    {"version https://git-lfs", "a Git LFS pointer", "fetch the file itself with git lfs pull"},
});

void refuse_binary(std::string_view start, const std::string& name) {
  for (const BinaryFormat& format : kBinaryFormats) {
    if (!start.starts_with(format.magic)) continue;
    throw Error(fmt::format("cannot read {}: it is {}", name, format.name), format.hint);
  }
  if (start.substr(0, 512).find("\0\0\0\0"sv) != std::string_view::npos) {
    throw Error(fmt::format("cannot read {}: it is not text", name),
                "check that this is the file you meant; unpack it first if it is an archive");
  }
}

// Joined files have a mark at the start of each part.
std::string_view without_mark(std::string_view line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  return line;
}

}  // namespace

LineReader::LineReader(const std::string& path) : bytes_(path) {}

std::optional<std::string_view> LineReader::next() {
  const size_t length = line_length(0);
  if (length == kNoLine) return std::nullopt;
  const std::string_view line(text_.data() + start_, length);
  start_ += length + 1;
  ++line_number_;
  return without_mark(line);
}

std::vector<std::string_view> LineReader::preview() {
  for (size_t length = 0; (length = line_length(0)) != kNoLine; next()) {
    if (!trim(without_mark({text_.data() + start_, length})).empty()) break;
  }
  // Measure first, because reading more moves the text.
  std::vector<size_t> lengths;
  for (size_t offset = 0; lengths.size() < kPreviewLines && offset < kPreviewBytes;) {
    const size_t length = line_length(offset);
    if (length == kNoLine) break;
    lengths.push_back(length);
    offset += length + 1;
  }
  std::vector<std::string_view> lines;
  const char* line = text_.data() + start_;
  for (const size_t length : lengths) {
    lines.push_back(without_mark({line, length}));
    line += length + 1;
  }
  return lines;
}

std::string LineReader::place(int64_t line) const { return fmt::format("{}:{}", name(), line); }

// Of the line `offset` bytes past `start_`, reading as much as that takes.
size_t LineReader::line_length(size_t offset) {
  size_t length = 0;
  do {
    const std::string_view rest = std::string_view(text_).substr(start_ + offset);
    const size_t end = rest.find('\n', length);
    length = std::min(end, rest.size());
    if (length > kMaxLineBytes) {
      const auto skipped = std::count(rest.data() - offset, rest.data(), '\n');
      throw Error(fmt::format("{}: the line is longer than the limit of {} MiB",
                              place(line_number_ + skipped + 1), kMaxLineBytes >> 20),
                  "give one record a line; for a JSON array, jq -c '.[]' does that");
    }
    if (end != std::string_view::npos) return length;
  } while (fill());
  return kNoLine;
}

bool LineReader::fill() {
  text_.erase(0, std::exchange(start_, 0));
  const std::string_view bytes = bytes_.read();
  if (!std::exchange(started_, true)) {
    refuse_binary(bytes, name());
    utf16_ = Utf16Decoder::detect(bytes);
  }
  if (!bytes.empty()) {
    append(utf16_ ? utf16_->decode(bytes) : bytes);
    return true;
  }
  if (utf16_ && utf16_->incomplete()) {
    throw Error(name() + ": the UTF-16 text ends within a character", "save it again, as UTF-8");
  }
  if (text_.empty() || text_.back() == '\n') return false;
  text_ += '\n';
  return true;
}

// Turns CRLF and CR into LF on the way.
void LineReader::append(std::string_view text) {
  while (!text.empty()) {
    if (after_cr_ && text.front() == '\n') text.remove_prefix(1);
    const size_t cr = text.find('\r');
    text_ += text.substr(0, cr);
    after_cr_ = cr != std::string_view::npos;
    if (!after_cr_) return;
    text_ += '\n';
    text.remove_prefix(cr + 1);
  }
}

}  // namespace tokenyard
