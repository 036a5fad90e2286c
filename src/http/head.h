#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tokenyard::http {

inline constexpr std::string_view kEventStreamType = "text/event-stream";

struct Header {
  std::string_view name;
  std::string_view value;
};

// The start line and headers of a request or of a response.
class Head {
 public:
  std::string method;
  std::string target;  // With its query.
  int status = 0;
  bool http_1_0 = false;
  bool keep_alive = false;
  std::optional<uint64_t> content_length;

  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }

  size_t size() const { return fields_.size(); }
  Header operator[](size_t index) const;
  std::string_view find(std::string_view name) const;  // The first; empty if there is none.
  size_t count(std::string_view name) const;

  bool has_type(std::string_view type) const;  // Whatever its parameters.
  bool is_framed() const { return content_length || count("transfer-encoding") > 0; }

  // Whether a header is about this connection or the body's framing, so that a proxy drops it.
  bool is_hop_by_hop(std::string_view name) const;

  void add(std::string_view name, std::string_view value);
  void clear();  // Keeps its room for the next message.

 private:
  struct Field {
    uint32_t offset;
    uint32_t name_bytes;
    uint32_t value_bytes;
  };

  std::string text_;
  std::vector<Field> fields_;
  std::string connection_;  // The values of every Connection header.
};

bool same_name(std::string_view a, std::string_view b);  // Whatever their case.

// Appends a header's line. A control character in the value becomes a space.
void add_header(std::string& lines, std::string_view name, std::string_view value);

std::string_view reason_phrase(int status);

}  // namespace tokenyard::http
