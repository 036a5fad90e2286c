#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

// What marks the trace that `serve --record` writes. docs/operating.md has its fields.

namespace tokenyard {

inline constexpr const char* kRecordingKey = "tokenyard_trace";  // In each row, with the version.
inline constexpr int kRecordingVersion = 1;
inline constexpr int32_t kRecordedBlockTokens = 128;

// Where the gateway keeps a module that routed a recording, by the start of its digest.
inline constexpr size_t kLabelDigits = 12;
inline std::filesystem::path recorded_module(const std::string& recording,
                                             const std::string& digest) {
  return std::filesystem::path(recording + ".policies") /
         (digest.substr(0, kLabelDigits) + ".wasm");
}

}  // namespace tokenyard
