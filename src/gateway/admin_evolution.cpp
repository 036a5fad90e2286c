// The admin routes that the evolver works through. It is not trusted: what it submits is vetted
// again here.

#include <boost/algorithm/hex.hpp>
#include <nlohmann/json.hpp>

#include "adapt/vetting.h"
#include "base/text.h"
#include "gateway/admin.h"
#include "gateway/headers.h"
#include "io/json.h"

namespace tokenyard::gateway {
namespace {

using mediate::Binding;

constexpr Nanos kQuestionWaitNs = kSecond;
constexpr size_t kLongestRemark = 1000;

std::string remark(const nlohmann::json& body, const char* key) {
  std::string text = body.value(key, "");
  if (text.size() <= kLongestRemark) return text;
  throw Error(fmt::format("the {} is longer than the limit of {} bytes", key, kLongestRemark),
              "shorten it");
}

// A candidate, with copies of what it is to be vetted on.
struct Submission {
  Binding binding;
  std::string bytes;
  std::vector<std::string> touches;
  std::vector<adapt::Sample> samples;
  std::vector<adapt::Recording> recordings;
  adapt::ModulePtr module;
  adapt::Vetting vetting;

  void vet() {
    module = std::make_shared<adapt::Module>(std::move(bytes));
    binding.digest = module->digest();
    if (binding.name.empty()) binding.name = module->name();
    vetting = binding.kind == Binding::kRepair     ? adapt::vet_repair(module, samples)
              : binding.kind == Binding::kStanding ? adapt::vet_standing(module, touches)
                                                   : adapt::vet_codec(*module, recordings);
    if (vetting.fault) binding.note = *vetting.fault;
  }
};

// One request, which lives until it is answered.
class EvolverCall : public std::enable_shared_from_this<EvolverCall> {
 public:
  EvolverCall(Services& services, Control& control, http::Reply& reply, std::string request_id)
      : context_(services.context),
        mediator_(services.mediator),
        control_(control),
        request_id_(std::move(request_id)),
        target_(reply.head().target),
        caller_(reply.peer().host()) {}

  void attach_to(http::Reply& reply) { reply_ = Waiter::attach_to(reply, shared_from_this()); }

  void status() { send(mediator_.status(!http::query_value(target_, "history").empty())); }

  void samples() {
    auto list = nlohmann::ordered_json::array();
    for (const adapt::Sample& sample : drift(http::query_value(target_, "drift")).samples)
      list.push_back(to_json(sample));
    send({{"samples", std::move(list)}});
  }

  void recordings() { send({{"recordings", mediator_.links.recordings()}}); }

  void note() {
    mediate::Drift& noted = drift(body.value("drift", ""));
    noted.note = remark(body, "note");
    noted.for_operator = body.value("for_operator", false);
    send(nlohmann::ordered_json::object());
  }

  // It waits a while for one, so that the evolver need not poll.
  void questions() {
    nlohmann::ordered_json open = mediator_.questions.take_new();
    if (!*reply_ || !open.empty() || timer_) return send({{"questions", std::move(open)}});
    const auto again = [weak = weak_from_this()] {
      if (const auto self = weak.lock(); self && *self->reply_) self->questions();
    };
    timer_.emplace(context_.loop, again);
    timer_->set_after(kQuestionWaitNs);
    mediator_.questions.notify(again);
  }

  void answer() { send({{"taken", mediator_.questions.answer(body)}}); }

  void submit() {
    const auto submission = std::make_shared<Submission>(read_submission());
    control_.enqueue([submission] { submission->vet(); },
                     [self = shared_from_this(), submission](const std::optional<Error>& error) {
                       error ? self->refuse(*error) : self->store(submission);
                     });
  }

  void promote() {
    change([id = remark(body, "id"), by = caller_](Editor& edit) { edit.promote_adapter(id, by); });
  }

  void roll_back() {
    change([id = remark(body, "id"), reason = remark(body, "reason"), by = caller_](Editor& edit) {
      edit.roll_back_adapter(id, reason, by);
    });
  }

  void refuse(const Error& error, int status = 400) {
    if (!*reply_) return;
    send_error(*std::exchange(*reply_, nullptr), wire::Api::kChat,
               {status, status == 404 ? "not_found" : "refused",
                fmt::format("{}; {}", error.what(), error.hint())},
               request_id_);
  }

  nlohmann::json body = nlohmann::json::object();

 private:
  void send(const nlohmann::ordered_json& json) {
    if (*reply_) std::exchange(*reply_, nullptr)->send(200, kJsonType, json_text(json));
  }

  mediate::Drift& drift(const std::string& id) {
    if (mediate::Drift* found = mediator_.drifts.find(id)) return *found;
    throw Error("there is no drift " + quote(id), "GET /admin/evolution lists them");
  }

  Submission read_submission() {
    Submission submission{{.kind = mediate::read_binding(body).kind,
                           .name = remark(body, "name"),
                           .note = remark(body, "note"),
                           .needs_approval = body.value("needs_approval", false)}};
    try {
      submission.bytes = boost::algorithm::unhex(body.value("module", ""));
    } catch (const boost::algorithm::hex_decode_error&) {
      throw Error("the module is not in hexadecimal", "send two digits for each of its bytes");
    }
    submission.touches = body.value("touches", std::vector<std::string>());
    if (submission.binding.kind == Binding::kRepair) {
      submission.binding.drift = body.value("drift", "");
      submission.samples = drift(submission.binding.drift).samples;
    }
    const auto& recorded = mediator_.links.recordings();
    submission.recordings.assign(recorded.begin(), recorded.end());
    return submission;
  }

  void store(const std::shared_ptr<Submission>& submission) {
    const auto edit = [submission, by = caller_](Editor& editor) {
      const adapt::Refusal& fault = submission->vetting.fault;
      if (!fault) return editor.submit_adapter(submission->binding, *submission->module, by);
      editor.refuse_adapter(submission->binding, by);
      throw Error("the adapter is refused: " + *fault, "try it with `tokenyard evolve --try`");
    };
    change(edit, {{"id", submission->binding.id()}, {"vetting", submission->vetting.describe()}});
  }

  void change(std::function<void(Editor&)> edit, nlohmann::ordered_json result = {}) {
    control_.edit(std::move(edit), [self = shared_from_this(),
                                    result = std::move(result)](const std::optional<Error>& error) {
      self->context_.log("admin: POST {} from {}: {}", printable(self->target_), self->caller_,
                         error ? error->what() : "done");
      if (error) return self->refuse(*error);
      result.is_null() ? self->status() : self->send(result);
    });
  }

  Context& context_;
  mediate::Mediator& mediator_;
  Control& control_;
  std::shared_ptr<http::Reply*> reply_;
  std::string request_id_;
  std::string target_;
  std::string caller_;
  std::optional<http::Timer> timer_;
};

struct EvolverRoute {
  std::string_view method;
  std::string_view path;
  void (EvolverCall::*handle)();
};

constexpr auto kEvolverRoutes = std::to_array<EvolverRoute>({
    {"GET", "/admin/evolution", &EvolverCall::status},
    {"GET", "/admin/evolution/samples", &EvolverCall::samples},
    {"GET", "/admin/evolution/recordings", &EvolverCall::recordings},
    {"POST", "/admin/evolution/notes", &EvolverCall::note},
    {"GET", "/admin/evolution/questions", &EvolverCall::questions},
    {"POST", "/admin/evolution/answers", &EvolverCall::answer},
    {"POST", "/admin/adapters", &EvolverCall::submit},
    {"POST", "/admin/adapters/promote", &EvolverCall::promote},
    {"POST", "/admin/adapters/rollback", &EvolverCall::roll_back},
});

}  // namespace

void handle_evolution(Services& services, Control& control, http::Reply& reply,
                      const std::string& request_id) {
  const auto call = std::make_shared<EvolverCall>(services, control, reply, request_id);
  call->attach_to(reply);
  std::vector<std::string> routes;
  for (const EvolverRoute& route : kEvolverRoutes) {
    routes.push_back(fmt::format("{} {}", route.method, route.path));
    if (route.method != reply.head().method || route.path != reply.head().path()) continue;
    try {
      if (route.method == "POST") call->body = parse_json(reply.body(), "the body");
      (call.get()->*route.handle)();
    } catch (const Error& error) {
      call->refuse(error);
    } catch (const nlohmann::json::exception& fault) {
      call->refuse({"the body is wrong: " + printable(fault.what()), "see docs/evolving.md"});
    }
    return;
  }
  call->refuse({"there is no such route", "those here are " + join(routes, ", ")}, 404);
}

}  // namespace tokenyard::gateway
