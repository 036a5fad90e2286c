#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <span>

#include "base/text.h"
#include "cost/profile.h"
#include "io/embedded.h"
#include "io/file.h"
#include "io/json.h"

namespace tokenyard {

std::span<const EmbeddedFile> profile_presets();

namespace {

using Json = nlohmann::json;

constexpr size_t kMaxBytes = 4 << 20;
constexpr const char* kHint = "a profile is what `tokenyard calibrate` writes";

class Reader {
 public:
  explicit Reader(const std::string& name) : name_(name) {}

  Profile read(const Json& json) const {
    const Json& version = member(json, "version");
    if (!version.is_number_unsigned() || version == 0) fail("its version is not a number");
    if (version > Profile::kVersion) {
      throw Error(fmt::format("{} has version {}, which is newer than this release reads",
                              printable(name_), version.dump()),
                  "upgrade Tokenyard");
    }
    Profile profile{name_};
    for (const auto& item : table(json, "coefficients").items()) {
      profile.coefficients[scope(item.key())] = numbers(json["coefficients"], item.key());
    }
    for (const auto& item : table(json, "errors").items()) {
      profile.errors[scope(item.key())] = {band(item.value(), "ttft"), band(item.value(), "tpot")};
    }
    for (const auto& item : table(json, "evidence").items()) {
      profile.evidence[item.key()] = static_cast<int>(positive(item.value(), item.key()));
    }
    if (!json.contains("fleet")) return profile;
    for (const auto& item : table(json, "fleet").items()) {
      if (!item.value().is_string()) fail("the fleet's " + quote(item.key()) + " is not text");
      profile.fleet[item.key()] = item.value();
    }
    return profile;
  }

 private:
  [[noreturn]] void fail(const std::string& problem, const std::string& hint = kHint) const {
    throw Error(fmt::format("{}: {}", printable(name_), problem), hint);
  }

  const Json& member(const Json& json, const std::string& key) const {
    if (!json.contains(key)) fail("there is no " + quote(key));
    return json[key];
  }

  const Json& table(const Json& json, const std::string& key) const {
    if (!member(json, key).is_object()) fail(quote(key) + " is not an object");
    return json[key];
  }

  double positive(const Json& json, const std::string& key) const {
    if (json.is_number() && json > 0 && json <= 1e9) return json;
    fail(fmt::format("{} is {}, and not a number above 0 and up to 1e9", quote(key),
                     quote(json.dump())));
  }

  std::string scope(const std::string& key) const {
    static const std::vector<std::string> axes = {"gpu",   "family", "engine", "release",
                                                  "cache", "type",   "fleet",  "rates"};
    if (key == "all") return "";
    for (const std::string_view tag : split(key, ' ')) {
      const std::string_view axis = tag.substr(0, tag.find('='));
      if (axis == tag || std::ranges::count(axes, axis) == 0) {
        fail(fmt::format("{} is not a scope", quote(key)),
             "it is all, or tags such as gpu=h100; " + suggest(axis, axes));
      }
    }
    return key;
  }

  std::map<std::string, double> numbers(const Json& json, const std::string& key) const {
    std::map<std::string, double> values;
    for (const auto& item : table(json, key).items()) {
      if (std::ranges::count(all_coefficients(), item.key(), &CoefficientInfo::name) == 0) {
        std::vector<std::string> names;
        for (const CoefficientInfo& info : all_coefficients()) names.emplace_back(info.name);
        fail("unknown coefficient " + quote(item.key()), suggest(item.key(), names));
      }
      values[item.key()] = positive(item.value(), item.key());
    }
    return values;
  }

  Band band(const Json& json, const std::string& key) const {
    const Json& ends = member(json, key);
    if (!ends.is_array() || ends.size() != 2) fail(quote(key) + " is not a pair of numbers");
    const Band result{positive(ends[0], key), positive(ends[1], key)};
    if (result.low > 1 || result.high < 1)
      fail(quote(key) + " does not reach from below 1 to above it");
    return result;
  }

  const std::string& name_;
};

std::shared_ptr<const Profile> parse_profile(std::string_view text, const std::string& name) {
  return std::make_shared<const Profile>(Reader(name).read(parse_json(text, name)));
}

// A line for each entry, so that two profiles can be compared with diff.
template <typename Map, typename Write>
std::string object_text(const Map& map, Write write) {
  std::vector<std::string> lines;
  lines.reserve(map.size());
  for (const auto& [key, value] : map) {
    lines.push_back(
        fmt::format("\n    {}: {}", json_string(key.empty() ? "all" : key), write(value)));
  }
  return "{" + join(lines, ",") + "\n  }";
}

}  // namespace

std::shared_ptr<const Profile> shipped_profile() {
  static const auto profile = parse_profile(profile_presets().front().text, "shipped");
  return profile;
}

std::shared_ptr<const Profile> load_profile(const std::string& source) {
  if (source == "shipped") return shipped_profile();
  if (source == "unfitted") return std::make_shared<const Profile>(Profile{source});
  return parse_profile(read_file(source, kMaxBytes), source);
}

std::string to_json(const Profile& profile) {
  const auto numbers = [](const std::map<std::string, double>& values) {
    std::vector<std::string> pairs;
    pairs.reserve(values.size());
    for (const auto& [name, value] : values)
      pairs.push_back(fmt::format("\"{}\": {:g}", name, value));
    return "{" + join(pairs, ", ") + "}";
  };
  const auto bands = [](const Bands& b) {
    return fmt::format(R"({{"ttft": [{:.3g}, {:.3g}], "tpot": [{:.3g}, {:.3g}]}})", b.ttft.low,
                       b.ttft.high, b.tpot.low, b.tpot.high);
  };
  const std::string fleet = profile.fleet.empty()
                                ? ""
                                : "\n  \"fleet\": " + object_text(profile.fleet, json_string) + ",";
  return fmt::format(
      "{{\n  \"version\": {},{}\n  \"coefficients\": {},\n  \"errors\": {},\n  \"evidence\": "
      "{}\n}}\n",
      Profile::kVersion, fleet, object_text(profile.coefficients, numbers),
      object_text(profile.errors, bands),
      object_text(profile.evidence, [](int runs) { return runs; }));
}

}  // namespace tokenyard
