// What adapters and their evolver read: engines' answers and errors, mappings, intents, examples
// and a link's frames.

#include "adapt/framer.h"
#include "adapt/redaction.h"
#include "adapt/variants.h"
#include "evolve/examples.h"
#include "evolve/intent.h"
#include "evolve/synthesis.h"
#include "fuzz/target.h"
#include "mediate/link_frames.h"

namespace tokenyard {
namespace {

void try_to_heal(const adapt::Sample& sample) {
  const adapt::Redaction redaction(sample);
  for (size_t i = 0; i < sample.answer.size(); ++i) {
    const bool was_json = adapt::Tree().read(sample.answer[i].text, adapt::Side::kAnswer);
    TY_CHECK(!was_json ||
             adapt::Tree().read(redaction.sample().answer[i].text, adapt::Side::kAnswer));
  }
  for (const evolve::Mapping& mapping : evolve::synthesise({&redaction.sample(), 1}).candidates)
    replay_repair(run_natively(mapping), sample);
}

// As a network would bring them.
std::string framed_in_pieces(std::string_view bytes) {
  adapt::Framer framer;
  std::string raw;
  for (size_t at = 0; at <= bytes.size(); at += 3) {
    framer.add(bytes.substr(at, 3));
    if (at + 3 > bytes.size()) framer.close();
    while (const std::optional<adapt::Frame> frame = framer.next()) raw += frame->raw;
  }
  return raw;
}

void fuzz_wire_stream(std::string_view bytes, const TempDir& /*dir*/) {
  adapt::Framer framer;
  framer.add(bytes);
  framer.close();
  adapt::Sample sample;
  std::string raw;
  while (const std::optional<adapt::Frame> frame = framer.next()) {
    raw += frame->raw;
    sample.envelope.framing = frame->framing;
    if (frame->has_message)
      sample.answer.push_back({std::string(frame->message.text), std::string(frame->message.name)});
  }
  TY_CHECK(raw == bytes && framed_in_pieces(bytes) == bytes);
  sample.asked.api = static_cast<wire::Api>(bytes.size() % 3);
  if (sample.answer.size() == 1) sample.envelope = {bytes.size() % 2 == 0 ? 200 : 400};
  try_to_heal(sample);
  if (sample.answer.empty() || !adapt::Tree().read(sample.answer[0].text, adapt::Side::kAnswer))
    throw Error("it does not begin with JSON", "pass it on");
}

// A request on the first line, and then the back end's error.
void fuzz_rejection(std::string_view bytes, const TempDir& /*dir*/) {
  const std::string request(bytes.substr(0, bytes.find('\n')));
  const auto complaint = read_complaint(adapt::Tree(request, adapt::Side::kRequest).root(), 400,
                                        bytes.substr(request.size()));
  if (!complaint) throw Error("it is no complaint", "pass it on");
  try_to_heal({.request = request, .complaint = complaint});
}

void fuzz_mapping(std::string_view bytes, const TempDir& /*dir*/) {
  const std::optional<evolve::Mapping> said = evolve::parse_intent(bytes);
  const evolve::Mapping mapping = said ? *said : evolve::parse_mapping(bytes);
  TY_CHECK(evolve::parse_mapping(mapping.text()).text() == mapping.text());
  const adapt::AdapterPtr adapter = run_natively(mapping);
  for (const adapt::Sample& sample : adapt::healthy_samples()) {
    replay_request(adapter, sample.asked, sample.request);
    replay_answer(adapter, sample);
  }
}

void fuzz_examples(std::string_view bytes, const TempDir& dir) try {
  evolve::learn_from(evolve::read_examples(dir.write("examples.jsonl", bytes)), {});
} catch (const evolve::Unsolved&) {
  throw Error("there is no mapping", "give other examples");
}

// Frames are the same however their bytes arrive, and when they are written again.
void fuzz_link_frames(std::string_view bytes, const TempDir& /*dir*/) {
  const auto rewritten = [](std::string_view all, size_t piece) {
    std::string partial;
    std::string out;
    for (size_t at = 0; at < all.size(); at += piece) {
      std::string_view unread = partial.append(all.substr(at, piece));
      while (const auto frame = mediate::take_frame(unread)) mediate::put_frame(out, *frame);
      partial.erase(0, partial.size() - unread.size());
    }
    if (!partial.empty()) throw Error("it ends within a frame", "send the rest");
    return out;
  };
  const std::string whole = rewritten(bytes, bytes.size());
  TY_CHECK(whole.size() <= bytes.size());
  TY_CHECK(rewritten(bytes, 1) == whole && rewritten(whole, 7) == whole);
}

const FuzzRegistration kLinkFrames(
    {"link-frames", fuzz_link_frames, {"src/mediate/link_ends.cpp"}, [] {
       return std::vector<std::string>{"\x04ok\x07raw", "\x80\x01" + std::string(64, 'x')};
     }});
const FuzzRegistration kWireStream({"wire-stream",
                                    fuzz_wire_stream,
                                    {"src/adapt/lexicon.cpp", "src/adapt/inspector.cpp"}});
const FuzzRegistration kRejection({"rejection",
                                   fuzz_rejection,
                                   {"src/adapt/complaint_reader.cpp"}});
const FuzzRegistration kMapping({"mapping",
                                 fuzz_mapping,
                                 {"src/evolve/mapping_parser.cpp", "src/evolve/intent.cpp"}});
const FuzzRegistration kExamples({"examples", fuzz_examples, {"src/evolve/examples.cpp"}});

}  // namespace
}  // namespace tokenyard
