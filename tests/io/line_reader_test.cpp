#include "io/line_reader.h"

#include <cstdio>
#include <cstdlib>

#include "io/file.h"
#include "support/support.h"

namespace tokenyard {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> lines_at(const std::string& path) {
  LineReader reader(path);
  std::vector<std::string> lines;
  while (const auto line = reader.next()) lines.emplace_back(*line);
  return lines;
}

std::vector<std::string> lines_of(std::string_view bytes) {
  const TempDir dir;
  return lines_at(dir.write("file", bytes));
}

std::string gzipped(std::string_view bytes) {
  const TempDir dir;
  const std::string path = dir.write("file", bytes);
  EXPECT_EQ(std::system(("gzip '" + path + "'").c_str()), 0);
  return read_file(path + ".gz", 1 << 24);
}

TEST(LineReader, TakesAnyLineEndAndMark) {
  EXPECT_THAT(lines_of("\ufeffa\r\nb\rc\n\r\n\ufeffd"), ElementsAre("a", "b", "c", "", "d"));
  EXPECT_THAT(lines_of("\r\r\n\n"), ElementsAre("", "", ""));
  EXPECT_THAT(lines_of(""), IsEmpty());
}

// The lines are an odd number of units long, so that some read ends at each place within one.
TEST(LineReader, JoinsWhatItsReadsCut) {
  constexpr size_t kLines = 70'000;
  std::string narrow;
  std::u16string wide = u"\ufeff";
  for (size_t i = 0; i < kLines; ++i) {
    narrow += "a\r\n";
    wide += u"é😀\r\n";
  }
  EXPECT_EQ(lines_of(narrow), std::vector(kLines, "a"s));
  EXPECT_EQ(lines_of(gzipped(narrow)), std::vector(kLines, "a"s));
  EXPECT_EQ(lines_of(utf16(wide, false)), std::vector(kLines, "é😀"s));
  EXPECT_EQ(lines_of(gzipped(utf16(wide, true))), std::vector(kLines, "é😀"s));
}

TEST(LineReader, ReadsUtf16WithNoMark) {
  EXPECT_THAT(lines_of(utf16(u"a,词\nb", false)), ElementsAre("a,词", "b"));
  EXPECT_THAT(lines_of(utf16(u"a,词\nb", true)), ElementsAre("a,词", "b"));
  EXPECT_THAT(error_of([] { lines_of(utf16(u"ab", false) + "c"); }), HasSubstr("within a char"));
}

TEST(LineReader, ReadsJoinedGzipFiles) {
  EXPECT_THAT(lines_of(gzipped("a\n") + gzipped("") + gzipped("b\n")), ElementsAre("a", "b"));
}

TEST(LineReader, RefusesDamagedGzip) {
  const std::string whole = gzipped("a,b\n1,2\n");
  for (size_t length = 2; length < whole.size(); ++length) {
    EXPECT_THAT(error_of([&] { lines_of(whole.substr(0, length)); }), HasSubstr("cut short"));
  }
  std::string wrong_checksum = whole;
  wrong_checksum[whole.size() - 6] ^= 1;
  EXPECT_THAT(error_of([&] { lines_of(wrong_checksum); }), HasSubstr("damaged"));
  EXPECT_THAT(error_of([&] { lines_of(whole + "3,4\n"); }), HasSubstr("damaged"));
}

TEST(LineReader, ReadsStandardInput) {
  const TempDir dir;
  ASSERT_NE(std::freopen(dir.write("in", gzipped("a\nb\n")).c_str(), "rb", stdin), nullptr);
  EXPECT_THAT(lines_at("-"), ElementsAre("a", "b"));
  EXPECT_EQ(LineReader("-").place(3), "standard input:3");
}

TEST(LineReader, PreviewLeavesLinesToBeRead) {
  const TempDir dir;
  LineReader reader(dir.write("file", "\n  \na\n\nb"));
  EXPECT_THAT(reader.preview(), ElementsAre("a", "", "b"));
  EXPECT_EQ(reader.next(), "a");
  EXPECT_EQ(reader.line_number(), 3);
}

TEST(LineReader, SaysWhatItCannotRead) {
  const TempDir dir;
  EXPECT_THAT(error_of([&] { lines_at(dir.path() / "absent"); }), HasSubstr("No such file"));
  EXPECT_THAT(error_of([&] { lines_at(dir.path()); }), HasSubstr("Is a directory"));
  EXPECT_THAT(error_of([] { lines_at("/dev/zero"); }), HasSubstr("not text"));
  EXPECT_THAT(error_of([] { lines_of("PK\x03\x04rest"); }), HasSubstr("save the sheet as CSV"));
  EXPECT_THAT(error_of([] { lines_of("a\n" + std::string(kMaxLineBytes + 1, 'x')); }),
              HasSubstr("file:2: the line is longer than the limit of 16 MiB"));
}

TEST(Unicode, TellsUtf8FromOtherBytes) {
  EXPECT_TRUE(is_utf8("aé词😀"));
  for (const char* text : {"caf\xe9", "\x80", "\xc0\x80", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
    EXPECT_FALSE(is_utf8(text)) << testing::PrintToString(text);
  }
}

}  // namespace
}  // namespace tokenyard
