#include "io/byte_reader.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr size_t kChunkBytes = 1 << 15;
constexpr int kGzipWindowBits = MAX_WBITS + 16;
constexpr int kPollMillis = 50;

}  // namespace

void ByteReader::Close::operator()(std::FILE* file) const {
  if (file != stdin) std::fclose(file);
}

void ByteReader::Close::operator()(z_stream_s* gzip) const {
  inflateEnd(gzip);
  delete gzip;
}

ByteReader::ByteReader(const std::string& path)
    : name_(path == "-" ? "standard input" : printable(path)), raw_(kChunkBytes, '\0') {
  file_.reset(path == "-" ? stdin : std::fopen(path.c_str(), "rbe"));
  if (!file_) fail_to_read();
  if (refill() && unread_.starts_with("\x1f\x8b")) {
    gzip_.reset(new z_stream{});
    TY_CHECK(inflateInit2(gzip_.get(), kGzipWindowBits) == Z_OK);
    inflated_.resize(kChunkBytes);
  }
}

std::string_view ByteReader::read() {
  while (!unread_.empty() || refill()) {
    const std::string_view bytes = gzip_ ? inflate_some() : std::exchange(unread_, {});
    if (!bytes.empty()) return bytes;
  }
  if (inside_member_) {
    throw Error(name_ + ": the gzip data is cut short", "copy or download the file again");
  }
  return {};
}

// A silent pipe must not keep Ctrl-C waiting, which fread() would.
bool ByteReader::refill() {
  size_t filled = 0;
  while (filled < raw_.size() && !ended_) {
    check_interrupt();
    pollfd input{.fd = fileno(file_.get()), .events = POLLIN};
    const int ready = poll(&input, 1, kPollMillis);
    if (ready == 0) continue;
    const ssize_t count = ready < 0 ? -1 : ::read(input.fd, &raw_[filled], raw_.size() - filled);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to_read();
    filled += count;
    ended_ = count == 0;
  }
  unread_ = {raw_.data(), filled};
  return filled > 0;
}

std::string_view ByteReader::inflate_some() {
  gzip_->next_in = reinterpret_cast<const Bytef*>(unread_.data());
  gzip_->avail_in = unread_.size();
  gzip_->next_out = reinterpret_cast<Bytef*>(inflated_.data());
  gzip_->avail_out = inflated_.size();
  const int status = inflate(gzip_.get(), Z_NO_FLUSH);
  if (status != Z_OK && status != Z_STREAM_END) {
    throw Error(fmt::format("{}: the gzip data is damaged ({})", name_,
                            gzip_->msg ? gzip_->msg : zError(status)),
                "copy or download the file again");
  }
  unread_.remove_prefix(unread_.size() - gzip_->avail_in);
  inside_member_ = status == Z_OK;
  if (!inside_member_) inflateReset(gzip_.get());
  return {inflated_.data(), inflated_.size() - gzip_->avail_out};
}

void ByteReader::fail_to_read() const {
  const char* cause = std::strerror(errno);
  throw Error(fmt::format("cannot read {}: {}", name_, cause),
              "check the path and its permissions");
}

}  // namespace tokenyard
