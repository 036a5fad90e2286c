#pragma once

#include <cstdint>
#include <string_view>

namespace tokenyard {

// Scrambles 64 bits one to one (the SplitMix64 finaliser).
constexpr uint64_t mix(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

// Hashes an ordered pair: derives independent seeds, and chains prefix keys.
constexpr uint64_t mix(uint64_t a, uint64_t b) { return mix(mix(a + 0x9e3779b97f4a7c15) ^ b); }

// The same on every platform and in every release, unlike std::hash. Never 0.
constexpr uint64_t hash_text(std::string_view text) {
  uint64_t hash = text.size();
  for (const char c : text) hash = mix(hash, static_cast<unsigned char>(c));
  return hash == 0 ? 1 : hash;
}

// SplitMix64 with our own distributions, because those of <random> differ between standard
// libraries and a seed must replay anywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(mix(seed)) {}

  uint64_t bits() { return mix(state_ += 0x9e3779b97f4a7c15); }

  // Strictly between 0 and 1.
  double uniform() { return (static_cast<double>(bits() >> 12) + 0.5) * 0x1p-52; }

  // From low to high, both included.
  int64_t between(int64_t low, int64_t high) {
    const auto width = static_cast<unsigned __int128>(high - low) + 1;
    return low + static_cast<int64_t>((bits() * width) >> 64);
  }

  double normal();                  // Mean 0, deviation 1.
  double exponential();             // Mean 1.
  double gamma(double shape);       // Mean 1, variance 1 / shape.
  double log_normal(double sigma);  // Mean 1; sigma is the deviation of the logarithm.

 private:
  uint64_t state_;
};

}  // namespace tokenyard
