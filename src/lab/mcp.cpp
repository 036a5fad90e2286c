#include "lab/mcp.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "io/json.h"

namespace tokenyard::lab {
namespace {

constexpr size_t kLongestMessage = 8 << 20;
constexpr size_t kMostWaitingCalls = 256;
constexpr const char* kVersionKey = "io.modelcontextprotocol/protocolVersion";

// Newest first. All but the first begin with a handshake.
constexpr std::array kRevisions = {"2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26",
                                   "2024-11-05"};

enum ErrorCode {
  kParseError = -32700,
  kInvalidRequest = -32600,
  kNoSuchMethod = -32601,
  kInvalidParams = -32602,
  kInternalError = -32603,
  kUnsupportedVersion = -32022,
};

Json field(const Json& object, const char* key) {
  return object.contains(key) ? object[key] : Json();
}

class Connection {
 public:
  Connection(const ToolServer& server, int output)
      : server_(server), output_(output), worker_([this] { work(); }) {}
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  void hear(std::string_view line);
  void refuse(const Json& id, ErrorCode code, const std::string& message, const Json& data = {});

 private:
  struct Job {
    Json id;
    const Tool* tool;
    Json arguments;
  };

  void respond(const Json& id, const std::string& method, const Json& params);
  void enqueue(const Json& id, const Json& params);
  void cancel(const Json& id);
  void work();
  void run(const Job& job);
  void answer(const Json& id, Json result);
  void send(const Json& message);
  Json identity() const { return {{"name", "tokenyard"}, {"version", server_.version}}; }

  const ToolServer& server_;
  int output_;
  std::mutex output_mutex_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Job> waiting_;
  Json running_;
  InterruptFlag cancelled_ = false;
  bool closed_ = false;
  std::thread worker_;
};

// Calls that were made are still answered, so that requests may simply be piped in.
Connection::~Connection() {
  {
    const std::lock_guard lock(mutex_);
    closed_ = true;
  }
  changed_.notify_one();
  worker_.join();
}

void Connection::hear(std::string_view line) {
  if (trim(line).empty()) return;
  Json message;
  try {
    message = Json(parse_json(line, "the message"));
  } catch (const Error& error) {
    return refuse({}, kParseError, error.what());
  }
  const Json id = field(message, "id");
  const Json method = field(message, "method");
  const Json params = field(message, "params");
  if (!method.is_string() || (message.contains("id") && !id.is_string() && !id.is_number()))
    return refuse({}, kInvalidRequest, "a request is one object, with a method and an id");
  if (!id.is_null()) return respond(id, method, params);
  if (method == "notifications/cancelled") cancel(field(params, "requestId"));
}

void Connection::respond(const Json& id, const std::string& method, const Json& params) {
  const auto known = [](const Json& revision) {
    return std::ranges::any_of(kRevisions, [&](const char* ours) { return revision == ours; });
  };
  if (const Json asked = field(field(params, "_meta"), kVersionKey);
      !asked.is_null() && !known(asked)) {
    return refuse(id, kUnsupportedVersion, "Unsupported protocol version",
                  {{"supported", kRevisions}, {"requested", asked}});
  }
  const Json capabilities = {{"tools", Json::object()}};
  const auto lasting = [](Json result) {
    result.update({{"ttlMs", 3'600'000}, {"cacheScope", "public"}});
    return result;
  };
  if (method == "initialize") {
    const Json asked = field(params, "protocolVersion");
    answer(id, {{"protocolVersion",
                 known(asked) && asked != kRevisions[0] ? asked : Json(kRevisions[1])},
                {"capabilities", capabilities},
                {"serverInfo", identity()},
                {"instructions", server_.instructions}});
  } else if (method == "server/discover") {
    answer(id, lasting({{"supportedVersions", kRevisions},
                        {"capabilities", capabilities},
                        {"instructions", server_.instructions}}));
  } else if (method == "ping") {
    answer(id, Json::object());
  } else if (method == "tools/list") {
    Json tools = Json::array();
    for (const Tool& tool : server_.tools) {
      tools.push_back(
          {{"name", tool.name}, {"description", tool.description}, {"inputSchema", tool.schema}});
    }
    answer(id, lasting({{"tools", tools}}));
  } else if (method == "tools/call") {
    enqueue(id, params);
  } else {
    refuse(id, kNoSuchMethod, "there is no method " + quote(method));
  }
}

void Connection::enqueue(const Json& id, const Json& params) {
  const Json name = field(params, "name");
  const auto tool =
      std::ranges::find_if(server_.tools, [&](auto& each) { return name == each.name; });
  if (tool == server_.tools.end())
    return refuse(id, kInvalidParams, "there is no tool " + quote(compact(name)));
  const Json arguments = field(params, "arguments");
  const std::lock_guard lock(mutex_);
  if (waiting_.size() == kMostWaitingCalls)
    return refuse(id, kInternalError, fmt::format("{} calls are waiting", kMostWaitingCalls));
  waiting_.push_back({id, &*tool, arguments.is_null() ? Json::object() : arguments});
  changed_.notify_one();
}

void Connection::cancel(const Json& id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(waiting_, [&](const Job& job) { return job.id == id; });
  if (running_ == id) cancelled_ = true;
}

void Connection::work() {
  const InterruptScope scope(&cancelled_);
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return closed_ || !waiting_.empty(); });
    if (waiting_.empty()) return;
    const Job job = std::move(waiting_.front());
    waiting_.pop_front();
    running_ = job.id;
    cancelled_ = false;
    lock.unlock();
    run(job);
    lock.lock();
  }
}

void Connection::run(const Job& job) {
  const auto reply = [&](const std::string& text, bool failed) {
    if (cancelled_) return;
    answer(job.id,
           {{"content", Json::array({{{"type", "text"}, {"text", text}}})}, {"isError", failed}});
  };
  try {
    if (const auto fault = misfit(job.arguments, job.tool->schema, "arguments"))
      throw Error(*fault, "see the tool's input schema");
    reply(job.tool->call(job.arguments), false);
  } catch (const Error& error) {
    reply(fmt::format("error: {}\nhint: {}", error.what(), error.hint()), true);
  } catch (const Interrupted&) {
    return;  // A cancelled request gets no answer.
  } catch (const std::exception& fault) {
    refuse(job.id, kInternalError, fmt::format("internal error: {}", fault.what()));
  }
}

// Earlier revisions allow the members that the newest requires.
void Connection::answer(const Json& id, Json result) {
  result["resultType"] = "complete";
  result["_meta"]["io.modelcontextprotocol/serverInfo"] = identity();
  send({{"jsonrpc", "2.0"}, {"id", id}, {"result", std::move(result)}});
}

void Connection::refuse(const Json& id, ErrorCode code, const std::string& message,
                        const Json& data) {
  Json error = {{"code", code}, {"message", message}};
  if (!data.is_null()) error["data"] = data;
  send({{"jsonrpc", "2.0"}, {"id", id}, {"error", std::move(error)}});
}

void Connection::send(const Json& message) {
  const std::string line = compact(message) + "\n";
  const std::lock_guard lock(output_mutex_);
  for (std::string_view rest = line; !rest.empty();) {
    const ssize_t written = write(output_, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return;
    rest.remove_prefix(std::max<ssize_t>(written, 0));
  }
}

}  // namespace

void serve_tools(const ToolServer& server, int input, int output) {
  Connection connection(server, output);
  std::string line;
  const auto end_line = [&] {
    if (line.size() <= kLongestMessage) connection.hear(line);
    if (line.size() > kLongestMessage)
      connection.refuse({}, kInvalidRequest, "a message may have at most 8 MiB");
    line.clear();
  };
  std::vector<char> buffer(64 << 10);
  for (ssize_t count = 0; (count = read(input, buffer.data(), buffer.size())) != 0;) {
    if (count < 0 && errno != EINTR) break;
    for (const char c : std::string_view(buffer.data(), std::max<ssize_t>(count, 0))) {
      if (c == '\n') {
        end_line();
      } else if (line.size() <= kLongestMessage) {
        line += c;
      }
    }
  }
  end_line();
}

}  // namespace tokenyard::lab
