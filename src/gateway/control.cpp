#include "gateway/control.h"

#include <algorithm>
#include <chrono>

#include "io/file.h"
#include "io/sha256.h"
#include "workload/recording.h"

namespace tokenyard::gateway {
namespace {

constexpr auto kPollInterval = std::chrono::milliseconds(500);
constexpr size_t kMaxWatchedBytes = 256 << 20;

// So that the recording can be simulated by itself. Without the module its reader asks for it, so
// a failure here must not stop a change of policy.
void keep_beside_recording(const Policy& policy, const std::string& recording) try {
  if (!policy.sandboxed() || recording.empty()) return;
  const std::filesystem::path path = recorded_module(recording, policy.digest());
  std::error_code ignored;
  if (exists(path, ignored)) return;
  make_folder(path.parent_path(), "--record");
  write_file(path, policy.module_bytes());
} catch (const Error&) {
  return;
}

}  // namespace

Control::Control(std::shared_ptr<http::Mailbox> loop, Hooks hooks)
    : loop_(std::move(loop)), hooks_(std::move(hooks)) {
  const auto config = std::make_shared<const Config>(hooks_.read_config());
  http::Descriptor lock;
  if (!config->state_folder.empty()) {
    lock = store_.emplace(config->state_folder).lock();
    overrides_ = store_->read();
  }
  first_setup_ = setup_ = resolve(config, overrides_, {});
  started_with_overrides_ =
      overrides_ != Overrides{.replaces = overrides_.replaces, .replicas = overrides_.replicas};
  loaded_files_ = seen_files_ = fingerprint();
  thread_ = std::thread([this] { run(); });
}

Control::~Control() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

void Control::reload(Done done) {
  enqueue([this] { reload_now(); },
          [report = hooks_.on_reload, done = std::move(done)](const std::optional<Error>& error) {
            report(error);
            if (done) done(error);
          });
}

// On what is stored now, since another gateway may have changed it.
void Control::edit(std::function<void(Editor&)> change, Done done) {
  auto work = [this, change = std::move(change)] {
    const http::Descriptor lock = lock_store();
    const Overrides stored = store_->read();
    const Setup before = resolve(setup_.config, stored, {});
    Overrides overrides = stored;
    Editor editor(before, *store_, overrides);
    change(editor);
    Setup after = resolve(setup_.config, overrides, editor.take_loaded());
    if (overrides != stored) store_->write(overrides);
    publish(std::move(after), std::move(overrides));
  };
  enqueue(std::move(work), std::move(done));
}

void Control::reset(Done done) {
  auto work = [this] {
    const http::Descriptor lock = lock_store();
    store_->write({});
    publish(resolve(setup_.config, {}, {}), {});
  };
  enqueue(std::move(work), std::move(done));
}

http::Descriptor Control::lock_store() const {
  if (store_) return store_->lock();
  throw Error("this gateway has nowhere to keep changes", "restart it with --state-dir");
}

void Control::enqueue(std::function<void()> work, Done done) {
  const std::lock_guard lock(mutex_);
  queue_.emplace_back(std::move(work), std::move(done));
  wake_.notify_one();
}

void Control::run() {
  auto poll_time = std::chrono::steady_clock::now() + kPollInterval;
  for (std::unique_lock lock(mutex_); !stopping_ || !queue_.empty(); lock.lock()) {
    wake_.wait_until(lock, poll_time, [&] { return stopping_ || !queue_.empty(); });
    const auto batch = std::exchange(queue_, {});
    lock.unlock();
    for (const auto& [work, done] : batch) attempt(work, done);
    if (std::chrono::steady_clock::now() < poll_time) continue;
    poll();
    poll_time = std::chrono::steady_clock::now() + kPollInterval;
  }
}

void Control::attempt(const std::function<void()>& work, const Done& done) {
  std::optional<Error> error;
  try {
    work();
  } catch (const Error& refusal) {
    error = refusal;
  } catch (const std::exception& fault) {
    error.emplace(std::string("internal error: ") + fault.what(), "please report this bug");
  }
  if (done) loop_->post([done, error] { done(error); });
}

// By content, since neither inotify nor a time stamp is reliable on a shared volume.
void Control::poll() {
  // A change is read once it has stood still, so as not to catch a file half written.
  const std::string files = fingerprint();
  if (std::exchange(seen_files_, files) == files && files != loaded_files_)
    attempt([this] { reload_now(); }, hooks_.on_reload);
  if (!store_) return;
  try {
    if (store_->read() == overrides_ && poll_error_.empty()) return;
    refresh(setup_.config);
    poll_error_.clear();
    loop_->post([report = hooks_.on_reload] { report(std::nullopt); });
  } catch (const Error& error) {
    if (std::exchange(poll_error_, error.what()) == error.what()) return;
    loop_->post([report = hooks_.on_reload, error] { report(error); });
  }
}

void Control::reload_now() {
  loaded_files_ = fingerprint();
  const std::vector<std::string> watched = setup_.config->watched_files;
  const auto config = std::make_shared<const Config>(hooks_.read_config());
  // That is what a file looks like when whatever writes it has failed.
  const Config& before = *setup_.config;
  if (config->keys.empty() && !before.keys.empty())
    throw Error("the configuration has no API keys left", "to serve everyone, restart the gateway");
  if (config->backends.empty() && !before.backends.empty())
    throw Error("the configuration has no back ends left", "drain them, or restart the gateway");
  if (config->source != before.source ||
      config->scaling.has_value() != before.scaling.has_value()) {
    throw Error("the source of back ends, or whether there is an autoscaler, has changed",
                "restart the gateway for that; to stop it acting now, set --freeze");
  }
  refresh(config);
  if (watched != setup_.config->watched_files) loaded_files_ = fingerprint();
}

void Control::refresh(const std::shared_ptr<const Config>& config) {
  const http::Descriptor lock = store_ ? store_->lock() : http::Descriptor();
  const Overrides overrides = store_ ? store_->read() : Overrides();
  publish(resolve(config, overrides, {}), overrides);
}

Setup Control::resolve(const std::shared_ptr<const Config>& config, const Overrides& overrides,
                       std::vector<Policy> loaded) const {
  loaded.insert(loaded.end(), setup_.policies.begin(), setup_.policies.end());
  for (const std::optional<Policy>& policy : {setup_.canary, setup_.shadow}) {
    if (policy) loaded.push_back(*policy);
  }
  Setup setup = make_setup(config, overrides, [&](const std::string& id) {
    const auto known = std::ranges::find(loaded, id, policy_id);
    return known != loaded.end() ? *known : store_->load(id);
  });
  // A reload reads back ends' adapters from their files again.
  mediate::Cast known = setup_.adapters;
  if (config != setup_.config) known.named.clear();
  load_adapters(setup, overrides, store_ ? &*store_ : nullptr, known);
  keep_beside_recording(setup.policies.front(), config->record_path);
  return setup;
}

void Control::publish(Setup setup, Overrides overrides) {
  setup_ = setup;
  overrides_ = std::move(overrides);
  loop_->post([apply = hooks_.apply, setup = std::move(setup)] { apply(setup); });
}

std::string Control::fingerprint() const {
  std::string digests;
  for (const std::string& path : setup_.config->watched_files) {
    try {
      digests += sha256(read_file(path, kMaxWatchedBytes));
    } catch (const Error& error) {
      digests += error.what();
    }
  }
  return digests;
}

}  // namespace tokenyard::gateway
