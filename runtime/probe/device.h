// What main.cpp times. cpu.cpp and cuda.cpp each make a program of it.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

namespace tokenyard::probe {

struct Shape {
  int rows, inputs, outputs;
};

// Something to do over and over. `run` does it so many times, and returns when the device has.
struct Trial {
  std::function<void(int times)> run;  // Empty if the device cannot.
  double amount = 1;                   // Of operations or bytes, each time.
};

struct Facts {
  std::string name;
  std::string family;
  double memory_bytes = 0;
  int count = 1;  // Of such devices in the machine.
  int width = 0;  // Of a matrix that keeps it busy.
  std::vector<std::string> types;
};

// Its trials share its memory, and must not outlive it. Failures throw Error.
class Device {
 public:
  virtual ~Device() = default;

  virtual Facts facts() const = 0;

  // Each time with weights that no cache holds.
  virtual Trial product(const std::string& type, Shape shape) = 0;
  virtual Trial memory() = 0;
  virtual Trial launch() = 0;
  virtual Trial link() = 0;
  virtual Trial link_hop() = 0;
  virtual Trial new_pages() { return {}; }
};

// `number` is a CPU's threads, or a GPU's index.
std::unique_ptr<Device> open_device(int number);

}  // namespace tokenyard::probe
