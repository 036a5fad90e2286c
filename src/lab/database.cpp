#include "lab/database.h"

#include <sqlite3.h>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::lab {
namespace {

constexpr int kBusyMillis = 10'000;
constexpr int kLongestValue = 64 << 20;

int bind(sqlite3_stmt* statement, int place, const Database::Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return sqlite3_bind_int64(statement, place, *integer);
  if (const auto* number = std::get_if<double>(&value))
    return sqlite3_bind_double(statement, place, *number);
  const auto text = std::get<std::string_view>(value);
  return sqlite3_bind_text64(statement, place, text.empty() ? "" : text.data(), text.size(),
                             SQLITE_STATIC, SQLITE_UTF8);
}

}  // namespace

int64_t Database::Row::integer(int column) const {
  return sqlite3_column_int64(statement_, column);
}

double Database::Row::number(int column) const { return sqlite3_column_double(statement_, column); }

std::string Database::Row::text(int column) const {
  const auto* bytes = reinterpret_cast<const char*>(sqlite3_column_text(statement_, column));
  return bytes ? std::string(bytes, sqlite3_column_bytes(statement_, column)) : "";
}

Database::Database(std::filesystem::path path, Access access)
    : path_(std::move(path)), handle_(nullptr, sqlite3_close) {
  sqlite3* handle = nullptr;
  // A reader may have to roll back what a killed writer left, so it writes too where it can. With
  // its folder, a name is never taken for a URI.
  const int status = sqlite3_open_v2(
      absolute(path_).c_str(), &handle,
      SQLITE_OPEN_READWRITE | (access == Access::kWrite ? SQLITE_OPEN_CREATE : 0), nullptr);
  handle_.reset(handle);
  check(status);
  sqlite3_busy_timeout(handle, kBusyMillis);
  sqlite3_limit(handle, SQLITE_LIMIT_LENGTH, kLongestValue);
  // A file from elsewhere could otherwise run queries of its own.
  for (const int option : {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER})
    sqlite3_db_config(handle, option, 0, nullptr);
}

void Database::check(int status) const {
  if (status == SQLITE_OK || status == SQLITE_ROW || status == SQLITE_DONE) return;
  const bool damaged =
      status == SQLITE_NOTADB || status == SQLITE_CORRUPT || status == SQLITE_ERROR;
  throw Error(printable(path_.string() + ": " + sqlite3_errmsg(handle_.get())),
              damaged ? "give the journal.db of a study, or move this one away"
                      : "check the path, its permissions and the free space");
}

void Database::script(const std::string& statements) {
  check(sqlite3_exec(handle_.get(), statements.c_str(), nullptr, nullptr, nullptr));
}

void Database::run(const char* statement, std::initializer_list<Value> values,
                   const std::function<void(const Row&)>& on_row) {
  sqlite3_stmt* prepared = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), statement, -1, &prepared, nullptr));
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(prepared, sqlite3_finalize);
  int place = 0;
  for (const Value& value : values) check(bind(prepared, ++place, value));
  int status = SQLITE_OK;
  while ((status = sqlite3_step(prepared)) == SQLITE_ROW) {
    if (on_row) on_row(Row(prepared));
  }
  check(status);
}

int64_t Database::integer(const char* query, std::initializer_list<Value> values) {
  int64_t found = 0;
  run(query, values, [&](const Row& row) { found = row.integer(0); });
  return found;
}

}  // namespace tokenyard::lab
