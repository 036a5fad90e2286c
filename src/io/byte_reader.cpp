#include "io/byte_reader.h"

#define ZLIB_CONST
#include <fmt/core.h>
#include <zlib.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

constexpr size_t kChunkBytes = 1 << 15;
constexpr int kGzipWindowBits = MAX_WBITS + 16;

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

bool ByteReader::refill() {
  if (std::feof(file_.get())) return false;
  unread_ = {raw_.data(), std::fread(raw_.data(), 1, raw_.size(), file_.get())};
  if (std::ferror(file_.get())) fail_to_read();
  return !unread_.empty();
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
