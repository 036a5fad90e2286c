#include "io/json.h"

#include <nlohmann/json.hpp>

#include "support/support.h"

namespace tokenyard {
namespace {

using testing::HasSubstr;

std::string reprinted(std::string_view bytes) { return parse_json(bytes, "a.json").dump(); }

std::string json_refusal(std::string_view bytes) {
  return error_of([&] { parse_json(bytes, "a.json"); });
}

TEST(ParseJson, ReadsEveryEncodingAlike) {
  const std::string expected = R"({"a":"é😀"})";
  EXPECT_EQ(reprinted("\xef\xbb\xbf" + expected + "\r\n"), expected);
  for (const bool big_endian : {false, true}) {
    EXPECT_EQ(reprinted(utf16(u"\ufeff{\"a\":\r\n\"é😀\"}", big_endian)), expected);
    EXPECT_EQ(reprinted(utf16(u"{\"a\":\"é😀\"}", big_endian)), expected);
  }
  EXPECT_THAT(json_refusal(utf16(u"{}", false) + "x"), HasSubstr("valid UTF-16"));
}

TEST(ParseJson, ReadsPythonsNonFiniteNumbersAsNull) {
  EXPECT_EQ(reprinted(R"([NaN, Infinity, -Infinity, "\"NaN\\", "Infinity"])"),
            R"([null,null,null,"\"NaN\\","Infinity"])");
}

TEST(ParseJson, NamesTheLine) {
  EXPECT_THAT(json_refusal("{\n\"a\": NaN,\n\"b\": True\n}"),
              HasSubstr("a.json:3: invalid JSON near '\"b\": True'"));
  EXPECT_THAT(json_refusal("{\n\"a\": 1e999}"), HasSubstr("a.json:2: the number '1e999'"));
  EXPECT_THAT(json_refusal("{\"a\": \"cut\\"), HasSubstr("a.json:1"));
  EXPECT_THAT(json_refusal(" \n"), HasSubstr("a.json is empty"));
}

TEST(ParseJson, LimitsNesting) {
  const std::string deepest = std::string(kDeepestJson, '[') + std::string(kDeepestJson, ']');
  EXPECT_EQ(reprinted(deepest), deepest);
  EXPECT_THAT(json_refusal(std::string(1'000'000, '[')), HasSubstr("limit of 64 levels"));
}

}  // namespace
}  // namespace tokenyard
