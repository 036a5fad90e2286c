// The readers of traffic: traces, and the settings that describe a generated workload.

#include <zlib.h>

#include <algorithm>

#include "fuzz/target.h"
#include "io/toml.h"
#include "workload/workload.h"

namespace tokenyard {
namespace {

void check_requests(const Workload& workload) {
  TY_CHECK(workload.mean_rate().value_or(1) > 0);
  RequestStream stream(workload);
  Nanos now_ns = 0;
  while (const std::optional<Request> request = stream.next()) {
    TY_CHECK(request->arrival_ns >= now_ns && request->arrival_ns <= kLongestTime);
    TY_CHECK(request->input_tokens >= 0 && request->input_tokens <= kMaxRequestTokens);
    TY_CHECK(request->output_tokens >= 0 && request->output_tokens <= kMaxRequestTokens);
    TY_CHECK(request->class_index >= 0 && request->class_index < std::ssize(workload.classes));
    int32_t end_token = 0;
    for (const PrefixSegment& segment : request->prefix) {
      TY_CHECK(segment.end_token > end_token && segment.end_token <= request->input_tokens);
      end_token = segment.end_token;
    }
    now_ns = request->arrival_ns;
  }
}

// A file that starts with a digit has no header to name its columns.
void fuzz_trace(std::string_view bytes, const TempDir& dir) {
  const char* columns = bytes.find_first_of("0123456789") == 0 ? "time=1,input=2,output=3" : "";
  const auto trace = std::make_shared<const Trace>(read_trace(dir.write("trace", bytes), columns));
  const int64_t into_third_pass = 2 * std::ssize(trace->requests) + 1;
  check_requests({.trace = trace, .num_requests = std::min<int64_t>(into_third_pass, 1000)});
}

// Stored, not compressed, so that a mutation reaches the rows before the checksum refuses it.
std::string stored_gzip(const std::string& text) {
  const auto little_endian = [](uint32_t number, size_t bytes) {
    return std::string(reinterpret_cast<const char*>(&number), bytes);
  };
  const uint32_t size = text.size();
  const uint32_t sum = crc32(0, reinterpret_cast<const Bytef*>(text.data()), size);
  return "\x1f\x8b\x08" + std::string(7, '\0') + '\x01' + little_endian(size, 2) +
         little_endian(~size, 2) + text + little_endian(sum, 4) + little_endian(size, 4);
}

std::string ascii_as_utf16(const std::string& text) {
  std::string wide = "\xff\xfe";
  for (const char c : text) wide += {c, '\0'};
  return wide;
}

std::vector<std::string> trace_seeds() {
  std::vector<std::string> seeds = checkout_files({"tests/fuzz/seeds/trace"});
  const std::string plain = seeds.front();
  seeds.insert(seeds.end(), {ascii_as_utf16(plain), stored_gzip(plain) + stored_gzip(plain)});
  return seeds;
}

// The command line's own reading of flags is in the program, and out of a fuzzer's reach.
void fuzz_settings(std::string_view bytes, const TempDir& dir) {
  const Settings settings = read_toml(dir.write("settings.toml", bytes), 1);
  Workload workload{.num_requests = 20};
  workload.input_lengths = settings.parsed("input-len", Lengths::parse).value_or(Lengths(100));
  workload.request_rate = settings.number("request-rate", 0, 1e308);
  workload.burstiness = settings.number("burstiness", 0, 1e308).value_or(1);
  workload.time_scale = settings.number("time-scale", 0, 1e308).value_or(1);
  workload.prefix_hit_rate = settings.number("prefix-hit-rate", 0, 1).value_or(0);
  workload.prefix_groups = settings.integer("prefix-groups", 0, 1000).value_or(1);
  if (settings.has("class")) workload.classes.clear();
  for (const std::string& text : settings.list("class")) {
    workload.classes.push_back(parse_request_class(text, {}));
  }
  workload.check();
  check_requests(workload);
}

const FuzzRegistration kTrace({"trace", fuzz_trace, {"src/workload/fields.cpp"}, trace_seeds});
const FuzzRegistration kSettings({"settings",
                                  fuzz_settings,
                                  {"src/workload/length_term.cpp",
                                   "src/workload/request_class.cpp"}});

}  // namespace
}  // namespace tokenyard
