#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>

struct z_stream_s;

namespace tokenyard {

// The bytes of a file, or of standard input for "-", inflated if they are gzip. It never seeks, so
// pipes work. Failures throw Error.
class ByteReader {
 public:
  explicit ByteReader(const std::string& path);

  // The next bytes, valid until the next call; empty at the end.
  std::string_view read();

  // What to call the input in messages.
  const std::string& name() const { return name_; }

 private:
  struct Close {
    void operator()(std::FILE* file) const;
    void operator()(z_stream_s* gzip) const;
  };

  bool refill();
  std::string_view inflate_some();
  [[noreturn]] void fail_to_read() const;

  std::string name_;
  std::unique_ptr<std::FILE, Close> file_;
  std::string raw_;
  std::string_view unread_;  // The rest of `raw_`.
  bool ended_ = false;

  std::unique_ptr<z_stream_s, Close> gzip_;
  std::string inflated_;
  bool inside_member_ = false;  // Joined gzip files are one file of several members.
};

}  // namespace tokenyard
