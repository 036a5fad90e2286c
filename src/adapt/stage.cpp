#include "adapt/stage.h"

#include "base/text.h"
#include "io/json.h"
#include "io/timestamp.h"

namespace tokenyard::adapt {
namespace {

constexpr size_t kMostEvents = 64;  // For one message.
constexpr int kMostIdleStencils = 4;

// Shared, so that a stream holds no parser while it waits.
thread_local Tree given_tree;
thread_local Tree made_tree;

template <size_t size>
void put_string(char (&field)[size], std::string_view text) {
  std::string json = json_string(text);
  if (json.size() >= size) json = "\"\"";
  field[json.copy(field, size - 1)] = '\0';
}

}  // namespace

Stage::Stage(std::shared_ptr<const Adapter> adapter, const Asked& asked, const Progress& so_far)
    : adapter_(std::move(adapter)), asked_(asked), progress_(so_far), anchor_(asked.model, so_far) {
  exchange_.size = sizeof exchange_;
  exchange_.api = static_cast<uint32_t>(asked.api);
  exchange_.now_s = wall_clock_ns() / kSecond;
  put_string(exchange_.id, asked.id);
  put_string(exchange_.model, asked.model);
}

void Stage::begin(std::optional<MessageView> unchanged) {
  result_.messages.clear();
  if (unchanged) result_.messages.push_back(*unchanged);
  result_.changed = result_.done = result_.trapped = false;
  result_.refusal.reset();
  result_.verdict = {};
}

void Stage::refuse(std::string reason) {
  stopped_ = true;
  result_.refusal = std::move(reason);
}

Output Stage::call(Hook hook, MessageView message) {
  if (stopped_ || !adapter_->defines(hook)) return {};
  exchange_.sent = progress_.sent;
  exchange_.finished = progress_.finished;
  if (!progress_.id.empty() && !std::exchange(has_answer_id_, true))
    put_string(exchange_.id, progress_.id);
  try {
    if (!run_) run_ = adapter_->start();
    return run_->call(hook, exchange_, message);
  } catch (const Error& error) {
    result_.trapped = true;
    refuse(std::string("it ") + error.what());
    return {};
  }
}

const Stage::Result& Stage::request(std::string_view body) {
  begin(MessageView{body});
  if (!adapter_->defines(Hook::kRequest) || body.size() > kMaxMessageBytes ||
      !given_tree.read(body, Side::kRequest))
    return result_;
  const Output output = call(Hook::kRequest, {trim(body)});
  if (output.action == TY_PASS) return result_;
  made_tree.read(output.bytes, Side::kRequest);
  if (Refusal refusal = check_request(given_tree.root(), made_tree.root())) {
    refuse(std::move(*refusal));
  } else if (!same_value(given_tree.root(), made_tree.root())) {
    result_.messages = {{output.bytes}};
    result_.changed = true;
  }
  return result_;
}

// Any other event may change the adapter's state, so the stencil ends with it.
bool Stage::use_stencil(MessageView message) {
  thread_local std::string text;
  if (!stencil_ || message.name != stencil_name_ ||
      !stencil_->apply(trim(message.text), stencilled_, text)) {
    stencil_.reset();
    return false;
  }
  anchor_.add_text(text);
  ++progress_.sent;
  idle_stencils_ = 0;
  result_.messages.front() = {stencilled_};
  return result_.changed = true;
}

const Stage::Result& Stage::answer(MessageView message, int status, bool streamed) {
  begin(message);
  if (use_stencil(message)) return result_;
  exchange_.status = status;
  const Envelope envelope{status, streamed ? Framing::kEvents : Framing::kWhole};
  const std::string_view json = given_tree.read_message(message.text);
  const Node& given = given_tree.root();
  const bool error = is_error(given, message.name, status);
  const Hook hook = error ? Hook::kError : streamed ? Hook::kEvent : Hook::kResponse;
  if (const Output output = call(hook, {json, message.name}); output.action != TY_PASS) {
    anchor_.begin(given, error);
    take(given, output.bytes, envelope);
    if ((output.flags & TY_LIKEWISE) != 0 && hook == Hook::kEvent && result_.changed &&
        result_.messages.size() == 1 && !progress_.finished &&
        ++idle_stencils_ <= kMostIdleStencils) {
      stencil_ = Stencil::cut(given, json, made_tree.root(), result_.messages[0].text);
      stencil_name_ = message.name;
    }
  }
  if (result_.changed) return result_;
  result_.verdict = inspect(given, error ? "error" : "", envelope, asked_, progress_);
  // It must know all the text, in case a later message repeats it.
  if (result_.verdict.sound() && !stopped_ && streamed && !error) {
    anchor_.begin(given, false);
    anchor_.add(given);
  }
  return result_;
}

const Stage::Result& Stage::end() {
  begin(std::nullopt);
  const Output output = call(Hook::kEnd, {});
  if (output.action == TY_PASS) return result_;
  const Node nothing;
  anchor_.begin(nothing, false);
  take(nothing, output.bytes, {.framing = Framing::kEvents});
  result_.done = output.action == TY_DONE && !result_.refusal;
  return result_;
}

void Stage::take(const Node& given, std::string_view written, const Envelope& envelope) {
  made_.clear();
  while (!written.empty() && made_.size() <= kMostEvents) {
    made_.push_back({written.substr(0, written.find('\0'))});
    written.remove_prefix(std::min(made_.back().text.size() + 1, written.size()));
  }
  if (envelope.streamed() ? made_.size() > kMostEvents : made_.size() != 1)
    return refuse(given.kind == Kind::kNull || !made_.empty() ? "it wrote too many messages"
                                                              : "it wrote no answer");
  Progress after{progress_.sent, progress_.spoke, progress_.finished, progress_.failed};
  after.id.swap(progress_.id);
  const bool had_id = !after.id.empty();
  Refusal refusal;
  for (const MessageView& made : made_) {
    if (!made_tree.read(made.text, Side::kAnswer)) {
      refusal = "what it wrote is not JSON";
    } else if (const Verdict verdict = inspect(made_tree.root(), "", envelope, asked_, after);
               !verdict.sound()) {
      refusal = "in what it wrote, " + join(verdict.faults, "; ");
    } else {
      refusal = anchor_.add(made_tree.root());
    }
    if (refusal) break;
  }
  if (!refusal) refusal = anchor_.end();
  if (refusal) {
    if (had_id) progress_.id.swap(after.id);
    return refuse(std::move(*refusal));
  }
  progress_ = std::move(after);
  result_.messages.swap(made_);
  result_.changed = true;
}

}  // namespace tokenyard::adapt
