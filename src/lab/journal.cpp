#include "lab/journal.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "base/text.h"
#include "io/json.h"
#include "io/sha256.h"

namespace tokenyard::lab {
namespace {

using Row = Database::Row;

constexpr int64_t kApplicationId = 0x54594c42;  // "TYLB"

constexpr const char* kTables = R"(
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE sources (digest TEXT PRIMARY KEY, text TEXT);
CREATE TABLE experiments (
  source TEXT REFERENCES sources, constants TEXT, fingerprint TEXT,
  loss REAL, summary TEXT, fault TEXT, seconds REAL,
  UNIQUE (source, constants, fingerprint));
CREATE TABLE candidates (
  id INTEGER PRIMARY KEY, context INTEGER, parent INTEGER, author TEXT, hypothesis TEXT,
  source TEXT REFERENCES sources, constants TEXT, loss REAL, summary TEXT, fault TEXT,
  UNIQUE (context, source, constants));
CREATE TABLE remarks (
  context INTEGER, candidate INTEGER, role TEXT, text TEXT,
  UNIQUE (context, candidate, role, text));
CREATE TABLE calls (
  context INTEGER, role TEXT, turn INTEGER, prompt TEXT, reply TEXT, error TEXT,
  prompt_tokens INTEGER, completion_tokens INTEGER, seconds REAL);
)";

std::string constants_json(const Constants& constants) { return nlohmann::json(constants).dump(); }

Constants read_constants(const std::string& text, const std::string& place) {
  const nlohmann::json json = parse_json(text, place);
  const auto is_number = [](const nlohmann::json& value) { return value.is_number(); };
  if (!json.is_object() || !std::all_of(json.begin(), json.end(), is_number))
    throw Error(place + ": the constants are not names with numbers", "undo the edit to the file");
  return json.get<Constants>();
}

}  // namespace

Journal::Journal(const std::filesystem::path& path, Database::Access access)
    : name_(printable(path.string())), database_(path, access) {
  if (access == Database::Access::kWrite) {
    // A killed process loses nothing, and a power cut at most the last entries.
    database_.script("PRAGMA synchronous = NORMAL");
    if (database_.integer("SELECT count(*) FROM sqlite_master") == 0) {
      database_.script(
          fmt::format("PRAGMA journal_mode = WAL; BEGIN; {} PRAGMA application_id = {}; "
                      "PRAGMA user_version = {}; COMMIT;",
                      kTables, kApplicationId, kVersion));
    }
  }
  if (database_.integer("PRAGMA application_id") != kApplicationId)
    throw Error(name_ + " is not a journal of the lab", "give the journal.db of a study");
  if (database_.integer("PRAGMA user_version") > kVersion)
    throw Error(name_ + ": the journal is newer than this release reads", "upgrade Tokenyard");
}

std::optional<std::string> Journal::fact(std::string_view name) {
  const std::lock_guard lock(mutex_);
  std::optional<std::string> value;
  database_.run("SELECT value FROM facts WHERE name = ?", {name},
                [&](const Row& row) { value = row.text(0); });
  return value;
}

void Journal::set_fact(std::string_view name, std::string_view value) {
  const std::lock_guard lock(mutex_);
  database_.run("REPLACE INTO facts VALUES (?, ?)", {name, value});
}

std::string Journal::store_source(const std::string& text) {
  std::string digest = sha256(text);
  database_.run("INSERT OR IGNORE INTO sources VALUES (?, ?)", {digest, text});
  return digest;
}

std::optional<Result> Journal::recall(const Artifact& artifact, std::string_view fingerprint) {
  const std::lock_guard lock(mutex_);
  std::optional<Result> result;
  database_.run(
      "SELECT loss, summary, fault FROM experiments "
      "WHERE source = ? AND constants = ? AND fingerprint = ?",
      {sha256(artifact.source), constants_json(artifact.constants), fingerprint},
      [&](const Row& row) {
        result = Result{row.number(0), row.text(1), row.text(2)};
      });
  return result;
}

void Journal::record(const Artifact& artifact, std::string_view fingerprint, const Result& result,
                     double seconds) {
  const std::lock_guard lock(mutex_);
  database_.run("INSERT OR IGNORE INTO experiments VALUES (?, ?, ?, ?, ?, ?, ?)",
                {store_source(artifact.source), constants_json(artifact.constants), fingerprint,
                 result.loss, result.summary, result.fault, seconds});
}

int64_t Journal::add(const Candidate& candidate) {
  const std::lock_guard lock(mutex_);
  const Result& result = candidate.result;
  return database_.integer(
      "INSERT INTO candidates VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE "
      "SET loss = excluded.loss, summary = excluded.summary, fault = excluded.fault RETURNING id",
      {candidate.context, candidate.parent, candidate.author, candidate.hypothesis,
       store_source(candidate.artifact.source), constants_json(candidate.artifact.constants),
       result.loss, result.summary, result.fault});
}

void Journal::add(const Remark& remark) {
  const std::lock_guard lock(mutex_);
  database_.run("INSERT OR IGNORE INTO remarks VALUES (?, ?, ?, ?)",
                {remark.context, remark.candidate, remark.role, remark.text});
}

void Journal::add(const Call& call) {
  const std::lock_guard lock(mutex_);
  database_.run("INSERT INTO calls VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                {call.context, call.role, call.turn, call.prompt, call.reply, call.error,
                 call.prompt_tokens, call.completion_tokens, call.seconds});
}

std::vector<Candidate> Journal::candidates() {
  const std::lock_guard lock(mutex_);
  std::vector<Candidate> all;
  database_.run(
      "SELECT id, context, parent, author, hypothesis, text, constants, loss, summary, fault "
      "FROM candidates LEFT JOIN sources ON source = digest ORDER BY id",
      {}, [&](const Row& row) {
        const std::string place = fmt::format("{}, candidate {}", name_, row.integer(0));
        const Artifact artifact{row.text(5), read_constants(row.text(6), place)};
        all.push_back({{artifact, row.text(4), row.text(3), row.integer(2)},
                       row.integer(0),
                       row.integer(1),
                       {row.number(7), row.text(8), row.text(9)}});
      });
  return all;
}

std::vector<Remark> Journal::remarks() {
  const std::lock_guard lock(mutex_);
  std::vector<Remark> all;
  database_.run("SELECT context, candidate, role, text FROM remarks ORDER BY rowid", {},
                [&](const Row& row) {
                  all.push_back({row.integer(0), row.integer(1), row.text(2), row.text(3)});
                });
  return all;
}

std::vector<Call> Journal::calls(int64_t context, std::string_view role, int64_t turn) {
  const std::lock_guard lock(mutex_);
  std::vector<Call> all;
  database_.run(
      "SELECT prompt, reply, error, prompt_tokens, completion_tokens, seconds FROM calls "
      "WHERE context = ? AND role = ? AND turn = ? ORDER BY rowid",
      {context, role, turn}, [&](const Row& row) {
        all.push_back({context, std::string(role), turn, row.text(0), row.text(1), row.text(2),
                       row.integer(3), row.integer(4), row.number(5)});
      });
  return all;
}

Costs Journal::costs() {
  const std::lock_guard lock(mutex_);
  Costs costs;
  database_.run(
      "SELECT (SELECT count(*) FROM experiments), (SELECT total(seconds) FROM experiments), "
      "count(*), sum(error != ''), sum(prompt_tokens), sum(completion_tokens), total(seconds) "
      "FROM calls",
      {}, [&](const Row& row) {
        costs = {row.integer(0), row.number(1),  row.integer(2), row.integer(3),
                 row.integer(4), row.integer(5), row.number(6)};
      });
  return costs;
}

}  // namespace tokenyard::lab
