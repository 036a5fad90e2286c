#include "gateway/admin.h"

#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/text.h"
#include "gateway/autoscaler.h"
#include "gateway/headers.h"
#include "gateway/status.h"
#include "io/json.h"

namespace tokenyard::gateway {
namespace {

// An admin request, which is read on the control thread.
class Instruction {
 public:
  explicit Instruction(http::Reply& reply) : target_(reply.head().target), body_(reply.body()) {}

  // From the query, or from a JSON body.
  std::string argument(const std::string& name, const char* example) const {
    if (std::string value = http::query_value(target_, name); !value.empty()) return value;
    if (!body_.empty() && !is_module()) {
      const nlohmann::json json = parse_json(body_, "the body");
      const auto value = json.find(name);
      if (value != json.end())
        return value->is_string() ? value->get<std::string>() : value->dump();
    }
    throw Error("the request has no " + name, fmt::format(R"(send {{"{}": {}}})", name, example));
  }

  std::string url() const { return argument("url", R"("http://10.0.0.5:8000")"); }

  double share() const {
    const std::string text = argument("share", "0.05");
    const std::optional<double> share = parse_number(text);
    if (share && *share > 0 && *share <= 1) return *share;
    throw Error("the share " + quote(text) + " is out of range", "give a number above 0, up to 1");
  }

  // With what it is to know of the replicas, if the query has that.
  const Policy& policy(Editor& editor) {
    if (const std::string options = http::query_value(target_, "replica"); !options.empty())
      editor.describe_replicas(options);
    if (!asked_for) {
      asked_for = is_module() ? load_policy(body_, http::query_value(target_, "constants"))
                              : parse_policy(argument("policy", R"("prefix-aware")"));
    }
    return *asked_for;
  }

  std::optional<Policy> asked_for;

 private:
  bool is_module() const { return body_.starts_with(std::string_view("\0asm", 4)); }

  std::string target_;
  std::string body_;
};

struct Route {
  std::string_view method;
  std::string_view path;
  void (*change)(Instruction&, Editor&);
};

constexpr std::array<Route, 11> kChanges = {{
    {"POST", "/admin/backends", [](auto& in, auto& edit) { edit.add_backend(in.url()); }},
    {"DELETE", "/admin/backends", [](auto& in, auto& edit) { edit.remove_backend(in.url()); }},
    {"POST", "/admin/drain", [](auto& in, auto& edit) { edit.drain_backend(in.url(), true); }},
    {"POST", "/admin/resume", [](auto& in, auto& edit) { edit.drain_backend(in.url(), false); }},
    {"POST", "/admin/policy", [](auto& in, auto& edit) { edit.swap_policy(in.policy(edit)); }},
    {"POST", "/admin/rollback", [](auto&, auto& edit) { edit.roll_back(); }},
    {"POST", "/admin/canary",
     [](auto& in, auto& edit) { edit.set_canary(in.policy(edit), in.share()); }},
    {"DELETE", "/admin/canary", [](auto&, auto& edit) { edit.set_canary(std::nullopt, 0); }},
    {"POST", "/admin/promote", [](auto&, auto& edit) { edit.promote_canary(); }},
    {"POST", "/admin/shadow", [](auto& in, auto& edit) { edit.set_shadow(in.policy(edit)); }},
    {"DELETE", "/admin/shadow", [](auto&, auto& edit) { edit.set_shadow(std::nullopt); }},
}};

std::string list_routes() {
  std::string text =
      "GET /admin/status, GET /admin/evolution, POST /admin/reload, POST /admin/reset, POST "
      "/admin/freeze, DELETE "
      "/admin/freeze";
  for (const Route& route : kChanges) text += fmt::format(", {} {}", route.method, route.path);
  return text;
}

}  // namespace

void Admin::handle(http::Reply& reply, const std::string& request_id) {
  const http::Head& head = reply.head();
  if (head.method == "GET" && head.path() == "/admin/status")
    return reply.send(200, kJsonType, status_json(services_));
  if (head.path().starts_with("/admin/evolution") || head.path().starts_with("/admin/adapters"))
    return handle_evolution(services_, control_, reply, request_id);
  const std::string_view method = head.method == "PUT" ? "POST" : std::string_view(head.method);
  const bool reload = method == "POST" && head.path() == "/admin/reload";
  const bool reset = method == "POST" && head.path() == "/admin/reset";
  const bool freeze = (method == "POST" || method == "DELETE") && head.path() == "/admin/freeze";
  const auto* route = std::ranges::find_if(
      kChanges, [&](const Route& r) { return r.method == method && r.path == head.path(); });
  if (!reload && !reset && !freeze && route == kChanges.end()) {
    return send_error(reply, wire::Api::kChat,
                      {404, "not_found", "the routes are " + list_routes()}, request_id);
  }

  // A change goes through even if its caller leaves.
  const auto waiting = Waiter::attach_to(reply);
  const auto instruction = std::make_shared<Instruction>(reply);
  const std::string deed = fmt::format("{} {} from {}", method, head.path(), reply.peer().host());
  auto done = [this, waiting, instruction, deed, request_id](const std::optional<Error>& error) {
    services_.context.log("admin: {}: {}", deed, error ? error->what() : "done");
    if (!error && instruction->asked_for) {
      services_.roster.pardon(*instruction->asked_for);
      services_.dispatcher.apply_lineup();
    }
    if (!*waiting) return;
    if (!error) return (*waiting)->send(200, kJsonType, status_json(services_));
    send_error(**waiting, wire::Api::kChat,
               {400, "refused", fmt::format("{}; {}", error->what(), error->hint())}, request_id);
  };
  if (reload) return control_.reload(std::move(done));
  if (reset) return control_.reset(std::move(done));
  if (freeze && !services_.autoscaler)
    return done(Error("there is no autoscaler", "start the gateway with --autoscaler"));
  if (freeze) return services_.autoscaler->freeze(method == "POST", std::move(done));
  control_.edit([route, instruction](Editor& editor) { route->change(*instruction, editor); },
                std::move(done));
}

}  // namespace tokenyard::gateway
