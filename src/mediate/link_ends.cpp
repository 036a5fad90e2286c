#include "base/text.h"
#include "mediate/link_frames.h"
#include "mediate/links.h"
#include "mediate/relay.h"

namespace tokenyard::mediate {
namespace {

// Of a long stream, the first half of these and the last.
constexpr size_t kMostRecordedEvents = 64;
constexpr size_t kLongestRecordedEvent = 4 << 10;
constexpr int kShadowedStreams = 16;

// A longer event goes as it is, which bounds what decoding may write.
constexpr size_t kLongestCodedEvent = 8 << 10;

}  // namespace

void LinkReader::begin(http::Listener& next, std::shared_ptr<http::Origin> cluster,
                       std::string_view credentials) {
  next_ = &next;
  cluster_ = std::move(cluster);
  if (cluster_) credentials_ = credentials;
}

void LinkReader::on_head(const http::Head& head) {
  decoder_.reset();
  codec_.reset();
  partial_.clear();
  const std::string digest(cluster_ ? head.find(kLinkHeader) : "");
  if (digest.empty()) return next_->on_head(head);
  if (head.find("content-type") != kLinkType) {
    if (!links_.codec_of(*cluster_, digest)) links_.fetch(cluster_, digest, credentials_);
    return next_->on_head(head);
  }
  codec_ = links_.codec_of(*cluster_, digest);
  if (!codec_) return fail("it used a codec that was not agreed on");
  next_->on_head(with_content(head, http::kEventStreamType, std::nullopt));
}

void LinkReader::on_body(std::string_view bytes) {
  if (!codec_) return next_->on_body(bytes);
  partial_ += bytes;
  std::string events;
  std::string_view unread = partial_;
  try {
    while (const std::optional<LinkFrame> frame = take_frame(unread)) {
      if (!decoder_) decoder_ = codec_->start();
      events += frame->coded ? decoder_->call(adapt::Hook::kDecode, {}, {frame->bytes}).bytes
                             : frame->bytes;
    }
  } catch (const FrameTooLong&) {
    return fail("it sent a frame that is too long");
  } catch (const Error& error) {
    return fail(std::string("its codec ") + error.what());
  }
  partial_.erase(0, partial_.size() - unread.size());
  if (!events.empty()) next_->on_body(events);
}

void LinkReader::on_end() {
  if (codec_ && !partial_.empty()) return fail("it ended within a frame");
  next_->on_end();
}

void LinkReader::fail(const std::string& reason) {
  links_.distrust(*cluster_);
  hang_up_();
  next_->on_failure({http::Failure::Kind::kBroken, reason});
}

LinkWriter::LinkWriter(Mediator& mediator, std::string_view greeting)
    : links_(mediator.links),
      codec_(mediator.repertoire.codec()),
      shadow_(mediator.repertoire.codec(Binding::kShadow)) {
  agreed_ = codec_ && greeting.starts_with("1 ") &&
            greeting.find(codec_->binding.digest) != std::string_view::npos;
  const bool on_trial = shadow_ && shadow_->passed + shadow_->failed < kShadowedStreams;
  if (mediator.options().evolve && (on_trial || links_.wants_recording())) recording_.emplace();
}

http::Head LinkWriter::announce(const http::Head& head) const {
  return agreed_ ? with_content(head, kLinkType, std::nullopt) : head;
}

std::string_view LinkWriter::digest() const {
  return codec_ ? std::string_view(codec_->binding.digest) : "";
}

std::optional<std::string_view> LinkWriter::encode(std::string_view event) try {
  if (fault_ || event.size() > kLongestCodedEvent) return std::nullopt;
  if (!encoder_) encoder_ = codec_->module->start();
  if (!checker_) checker_ = codec_->module->start();
  const std::string_view code = encoder_->call(adapt::Hook::kEncode, {}, {event}).bytes;
  if (checker_->call(adapt::Hook::kDecode, {}, {code}).bytes == event) return code;
  fault_ = "an event did not decode to what was encoded";
  return std::nullopt;
} catch (const Error& error) {
  fault_ = std::string("it ") + error.what();
  return std::nullopt;
}

std::string_view LinkWriter::write(std::string_view event) {
  if (recording_ && event.size() <= kLongestRecordedEvent) {
    if (recording_->size() == kMostRecordedEvents)
      recording_->erase(recording_->begin() + kMostRecordedEvents / 2);
    recording_->emplace_back(event);
  }
  links_.plain_bytes += event.size();
  if (agreed_) {
    const std::optional<std::string_view> code = encode(event);
    frame_.clear();
    put_frame(frame_, {code.value_or(event), code.has_value()});
    event = frame_;
  }
  links_.sent_bytes += event.size();
  return event;
}

void LinkWriter::conclude() {
  if (agreed_) codec_->record(fault_);
  if (!recording_) return;
  if (shadow_) shadow_->record(adapt::check_round_trip(*shadow_->module, *recording_));
  links_.keep(*recording_);
}

}  // namespace tokenyard::mediate
