#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "sandbox/wasmtime.h"

namespace tokenyard {

// WebAssembly that imports nothing, compiled to machine code that counts its fuel. Thread-safe.
class WasmModule {
 public:
  static constexpr size_t kMaxBytes = 1 << 20;

  explicit WasmModule(std::string_view bytes);  // Throws Error.

 private:
  friend class WasmInstance;

  std::unique_ptr<wasmtime::Module, void (*)(wasmtime::Module*)> module_{nullptr, nullptr};
};

// Why a module was stopped. The message can follow its name: "ran out of fuel".
class WasmTrap : public Error {
 public:
  using Error::Error;

  bool out_of_fuel = false;
};

// A module with a memory of its own. One thread at a time may use it.
class WasmInstance {
 public:
  static constexpr size_t kPageBytes = 64 << 10;
  static constexpr size_t kMaxMemoryBytes = 16 << 20;  // Beside what the host adds with extend().
  static constexpr size_t kMaxStackBytes = 256 << 10;
  static constexpr int kMaxTableEntries = 10'000;

  // An export that takes three addresses and returns nothing.
  using Function = wasmtime::Handle;

  // `fuel` is for the start function. Throws Error.
  WasmInstance(const WasmModule& module, uint64_t fuel);

  // Nothing if there is no such export. These throw Error if it is of another type.
  std::optional<Function> function(std::string_view name);
  std::optional<uint32_t> address(std::string_view name);

  // It never moves or shrinks.
  std::span<std::byte> memory() const;

  // Adds zeroed pages for the host's data, and gives their address. Throws Error.
  uint32_t extend(size_t pages);

  // Throws WasmTrap, after which the module's own stack is in no state for another call.
  void call(const Function& function, uint32_t a, uint32_t b, uint32_t c, uint64_t fuel);
  uint64_t fuel_left() const;

 private:
  std::optional<wasmtime::Handle> find(std::string_view name, uint8_t kind);
  void limit_memory(size_t bytes);

  const wasmtime::Api& api_ = wasmtime::api();
  std::unique_ptr<wasmtime::Store, void (*)(wasmtime::Store*)> store_;
  wasmtime::Context* context_;
  wasmtime::Handle instance_;
  wasmtime::Handle memory_;
  size_t extended_bytes_ = 0;
};

}  // namespace tokenyard
