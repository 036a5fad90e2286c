#include "workload/shared_prefixes.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/error.h"

namespace tokenyard {
namespace {

using Tokens = std::span<const int32_t>;  // In rising order.

// Caches hold whole blocks, and blocks of 16, 32 and 64 tokens are all in use.
constexpr int32_t kCoarseGrain = 64;
constexpr int32_t kFineGrain = 16;

constexpr double kToleratedShortfall = 0.01;
constexpr uint64_t kGroupSalt = hash_text("shared prefix");

// How many of `ends` are at most `tokens`.
size_t count_within(Tokens ends, double tokens) {
  return std::upper_bound(ends.begin(), ends.end(), tokens) - ends.begin();
}

// The tokens in the first `count` segments.
int32_t tokens_in(Tokens ends, size_t count) { return count == 0 ? 0 : ends[count - 1]; }

double sum(Tokens lengths) { return std::accumulate(lengths.begin(), lengths.end(), 0.0); }

// The length of the prompt at which the shorter ones hold `share` of all tokens.
int32_t token_quantile(Tokens sample, double share) {
  double rest = share * sum(sample);
  for (const int32_t length : sample) {
    rest -= length;
    if (rest < 0) return length;
  }
  return sample.back();
}

// Ends that grow by `ratio`, from the share of a short prompt to the longest prompt allowed.
std::vector<int32_t> ladder(Tokens sample, double hit_rate, int32_t grain, double ratio) {
  const auto step_at = [&](double tokens) { return tokens < grain ? kFineGrain : grain; };
  const auto round_down = [&](double tokens) {
    return static_cast<int32_t>(tokens) / step_at(tokens) * step_at(tokens);
  };
  const double longest_share = hit_rate * sample.back();
  const int32_t top = round_down(longest_share) + step_at(longest_share);
  // For prompts longer than any sampled: with this ratio, the end above their share fits in them.
  const double safe_ratio = std::max(1 / hit_rate, 1.0625);

  std::vector<int32_t> ends;
  int32_t end =
      std::max(round_down(hit_rate * token_quantile(sample, (1 - hit_rate) / 8)), kFineGrain);
  while (end <= kMaxRequestTokens) {
    ends.push_back(end);
    const double grown = end * (end >= top ? std::min(ratio, safe_ratio) : ratio);
    const int32_t next = std::max(round_down(grown), end + step_at(end));
    // A stop at `top` keeps prompts of one length within a grain of their share.
    end = end < top ? std::min(next, top) : next;
  }
  return ends;
}

// The hit rate if every prompt took all the segments that fit in it.
double highest_hit_rate(Tokens sample, Tokens ends) {
  double shared = 0;
  for (const int32_t length : sample) shared += tokens_in(ends, count_within(ends, length));
  return shared / std::max(sum(sample), 1.0);
}

// The simulator pays for each segment, so this is the coarsest ladder with room to spare.
std::vector<int32_t> choose_ends(Tokens sample, double hit_rate) {
  std::vector<int32_t> ends;
  for (const int32_t grain : {kCoarseGrain, kFineGrain}) {
    for (const double ratio : {2.0, 1.5, 1.25, 1.125, 1.0625, 1.03125}) {
      ends = ladder(sample, hit_rate, grain, ratio);
      if (highest_hit_rate(sample, ends) >= hit_rate + (1 - hit_rate) / 4) return ends;
    }
  }
  const double highest = highest_hit_rate(sample, ends);
  if (highest >= hit_rate - kToleratedShortfall) return ends;
  throw Error(fmt::format("these prompts cannot share {} of their tokens, in blocks of {}",
                          hit_rate, kFineGrain),
              fmt::format("lower --prefix-hit-rate to {:.2f}, or use longer prompts",
                          std::floor(highest * 100) / 100));
}

}  // namespace

SharedPrefixes::SharedPrefixes(double hit_rate, int groups, std::vector<int32_t> sample,
                               Random random)
    : hit_rate_(hit_rate), groups_(groups), random_(random) {
  TY_CHECK(!sample.empty());
  std::sort(sample.begin(), sample.end());
  ends_ = choose_ends(sample, hit_rate);
  chains_.reserve(groups * ends_.size());
  for (int group = 0; group < groups; ++group) {
    const uint64_t text = mix(kGroupSalt, group);
    for (const int32_t end : ends_) chains_.push_back({mix(text, end), end});
  }
}

void SharedPrefixes::assign(Request& request) {
  const size_t group =
      request.session != 0 ? request.session % groups_ : random_.between(0, groups_ - 1);
  if (request.session == 0) request.session = mix(kGroupSalt, group);
  request.prefix =
      std::span(chains_).subspan(group * ends_.size(), draw_segment_count(request.input_tokens));
}

size_t SharedPrefixes::draw_segment_count(int32_t input_tokens) {
  const size_t fitting = count_within(ends_, input_tokens);
  const double wanted = hit_rate_ * input_tokens + owed_tokens_;
  owed_tokens_ = std::max(wanted - tokens_in(ends_, fitting), 0.0);
  const size_t below = count_within(ends_, wanted);
  if (below >= fitting) return fitting;
  const int32_t start = tokens_in(ends_, below);
  return below + (random_.uniform() * (ends_[below] - start) < wanted - start);
}

}  // namespace tokenyard
