#include "http/head.h"

#include <strings.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace tokenyard::http {
namespace {

// RFC 9110, 7.6.1, and those that say how the body is sent.
constexpr std::array<std::string_view, 11> kHopByHop = {"connection",
                                                        "keep-alive",
                                                        "proxy-connection",
                                                        "te",
                                                        "trailer",
                                                        "transfer-encoding",
                                                        "proxy-authorization",
                                                        "proxy-authenticate",
                                                        "upgrade",
                                                        "content-length",
                                                        "expect"};

}  // namespace

bool same_name(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

Header Head::operator[](size_t index) const {
  const Field& field = fields_[index];
  const char* name = text_.data() + field.offset;
  return {{name, field.name_bytes}, {name + field.name_bytes, field.value_bytes}};
}

std::string_view Head::find(std::string_view name) const {
  for (size_t i = 0; i < size(); ++i) {
    if (same_name((*this)[i].name, name)) return (*this)[i].value;
  }
  return {};
}

size_t Head::count(std::string_view name) const {
  size_t found = 0;
  for (size_t i = 0; i < size(); ++i) found += same_name((*this)[i].name, name);
  return found;
}

bool Head::has_type(std::string_view type) const {
  return same_name(find("content-type").substr(0, type.size()), type);
}

bool Head::is_hop_by_hop(std::string_view name) const {
  if (std::ranges::any_of(kHopByHop, [&](auto hop) { return same_name(hop, name); })) return true;
  for (std::string_view list = connection_; !list.empty();) {
    const size_t comma = list.find(',');
    if (same_name(trim(list.substr(0, comma)), name)) return true;
    list.remove_prefix(comma + 1);
  }
  return false;
}

void Head::add(std::string_view name, std::string_view value) {
  fields_.push_back({static_cast<uint32_t>(text_.size()), static_cast<uint32_t>(name.size()),
                     static_cast<uint32_t>(value.size())});
  text_.append(name).append(value);
  if (same_name(name, "connection")) connection_.append(value).push_back(',');
}

void Head::clear() {
  method.clear();
  target.clear();
  status = 0;
  http_1_0 = keep_alive = false;
  content_length.reset();
  text_.clear();
  fields_.clear();
  connection_.clear();
}

void add_header(std::string& lines, std::string_view name, std::string_view value) {
  lines.append(name).append(": ").append(value);
  std::replace_if(
      lines.end() - std::ssize(value), lines.end(),
      [](unsigned char c) { return (c < ' ' && c != '\t') || c == 0x7f; }, ' ');
  lines += "\r\n";
}

}  // namespace tokenyard::http
