#include "mediate/links.h"

#include <algorithm>

#include "adapt/redaction.h"
#include "base/text.h"
#include "io/sha256.h"

namespace tokenyard::mediate {
namespace {

constexpr size_t kMostCodecs = 3;
constexpr size_t kMostRecordings = 16;
constexpr Nanos kFetchLimitNs = 10 * kSecond;
constexpr Nanos kDistrustNs = 300 * kSecond;

// What stands before an event's JSON, unless that is more than its framing.
bool is_framing(std::string_view before) {
  if (before.starts_with("event:")) {
    const size_t end = before.find('\n');
    if (end == std::string_view::npos || !adapt::is_word(trim(before.substr(6, end - 6))))
      return false;
    before.remove_prefix(end + 1);
  }
  return trim(before) == "data:";
}

}  // namespace

std::string Links::greeting(const http::Origin& cluster) {
  const std::string name = cluster.url().text();
  // Back ends come and go.
  if (!peers_.contains(name))
    std::erase_if(peers_,
                  [&](const auto& old) { return loop_.now() - old.second.used_ns > kHour; });
  Peer& peer = peers_[name];
  peer.used_ns = loop_.now();
  std::string value = "1";
  for (const adapt::ModulePtr& codec : peer.codecs) value += " " + codec->digest();
  std::string line;
  http::add_header(line, kLinkHeader, value);
  return line;
}

adapt::ModulePtr Links::codec_of(const http::Origin& cluster, std::string_view digest) {
  const auto& codecs = peers_[cluster.url().text()].codecs;
  const auto found = std::ranges::find(codecs, digest, &adapt::Module::digest);
  return found == codecs.end() ? nullptr : *found;
}

void Links::fetch(const std::shared_ptr<http::Origin>& cluster, const std::string& digest,
                  std::string_view credentials) {
  const std::string name = cluster->url().text();
  Peer& peer = peers_[name];
  if (!is_sha256(digest) || loop_.now() < peer.next_fetch_ns) return;
  peer.next_fetch_ns = loop_.now() + kFetchLimitNs;
  if (!peer.fetch) peer.fetch = std::make_unique<http::Fetch>(loop_, WasmModule::kMaxBytes);
  peer.fetch->start(cluster, {"GET", std::string(kCodecsPath) + digest, credentials}, kFetchLimitNs,
                    [this, name, digest](const http::Fetch::Result& result) {
                      if (result.status == 200) verify(name, digest, result.body);
                    });
}

void Links::verify(const std::string& cluster, const std::string& digest, std::string bytes) {
  const auto codec = std::make_shared<adapt::ModulePtr>();
  const auto work = [codec, digest, bytes = std::move(bytes)] {
    if (sha256(bytes) != digest) return;
    const auto module = std::make_shared<adapt::Module>(bytes);
    if (!adapt::vet_codec(*module, {}).fault) *codec = module;
  };
  run_aside_(work, [this, cluster, codec] {
    Peer& peer = peers_[cluster];
    peer.next_fetch_ns = *codec ? 0 : loop_.now() + kDistrustNs;
    if (*codec) peer.codecs.push_front(*codec);
    if (peer.codecs.size() > kMostCodecs) peer.codecs.pop_back();
  });
}

void Links::distrust(const http::Origin& cluster) {
  Peer& peer = peers_[cluster.url().text()];
  peer.codecs.clear();
  peer.next_fetch_ns = loop_.now() + kDistrustNs;
}

void Links::keep(const adapt::Recording& events) {
  adapt::Sample sample;
  std::vector<std::pair<std::string_view, std::string_view>> framings;
  for (const std::string_view event : events) {
    const size_t start = std::min(event.find('{'), event.size());
    const std::string_view json = trim(event.substr(start));
    if (json.empty() || !is_framing(event.substr(0, start))) continue;
    sample.answer.push_back({std::string(json)});
    framings.emplace_back(event.substr(0, start), event.substr(start + json.size()));
  }
  if (sample.answer.empty()) return;
  const adapt::Redaction redaction(sample);
  adapt::Recording& kept = recordings_.emplace_back();
  for (size_t i = 0; i < framings.size(); ++i) {
    kept.emplace_back(framings[i].first)
        .append(redaction.sample().answer[i].text)
        .append(framings[i].second);
  }
  if (recordings_.size() > kMostRecordings) recordings_.pop_front();
  ++recorded_;
}

}  // namespace tokenyard::mediate
