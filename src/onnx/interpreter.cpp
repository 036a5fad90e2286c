#include "onnx/interpreter.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "onnx/control_flow.h"
#include "onnx/recorder.h"
#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// The names that a body's nodes can see.
struct Scope {
  const Body& body;
  const Scope* outer = nullptr;           // None for a function, which captures nothing.
  const Attributes* arguments = nullptr;  // Of the function that this is in.
  int64_t opset = 0;
  int depth = 0;
  std::string prefix;  // Tells apart the nodes of two calls.
  std::unordered_map<std::string_view, Value> values;

  const Value& look_up(const std::string& name, const std::string& reader) const {
    if (const auto found = values.find(name); found != values.end()) return found->second;
    if (outer) return outer->look_up(name, reader);
    throw Error(fmt::format("{} reads {}, which nothing defines", quote(reader), quote(name)),
                "the graph is not valid ONNX, so export it again");
  }

  // A long name keeps its end, which says most.
  std::string label(const std::string& name) const {
    constexpr size_t kLongest = 256;
    std::string whole = name.empty() ? name : prefix + name;
    if (whole.size() <= kLongest) return whole;
    return "..." + std::string(last_bytes(whole, kLongest));
  }
};

Attributes resolve_attributes(const Node& node, const Scope& scope) {
  Attributes attributes;
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) {
      attributes[attribute.name] = &attribute;
    } else if (scope.arguments && scope.arguments->contains(attribute.reference)) {
      attributes[attribute.name] = scope.arguments->at(attribute.reference);
    }
  }
  return attributes;
}

int64_t steps_to_copy(const Value& value) {
  constexpr int64_t kStepsPerItem = 16;
  int64_t steps = 1 + std::ssize(value.sources);
  for (const Value& item : value.items) steps += kStepsPerItem + std::ssize(item.sources);
  return steps;
}

// The best model for an output that nothing describes: the first input that varies.
Value guess_from(const Call& call) {
  const Value* model = nullptr;
  for (const Value* input : call.inputs) {
    if (input && (!model || (model->tensor < 0 && input->tensor >= 0))) model = input;
  }
  return model ? Value{model->type, model->shape} : Value();
}

class Interpreter {
 public:
  Interpreter(const File& file, const Dimensions& dimensions, Graph& graph)
      : file_(file), dimensions_(dimensions), recorder_(graph, budget_) {}

  void run_main(const Inputs& inputs);

 private:
  Value input_value(const Declared& input);
  std::vector<Value> run(Scope& scope);
  std::vector<Value> run_inner(Scope scope, std::vector<Value> arguments);
  void run_node(const Node& node, Scope& scope);
  std::vector<Value> run_function(const Function& function, const Call& call, const Scope& scope);
  void run_operator(const Node& node, Call& call, const Scope& scope);
  std::string infer(const Rule& rule, Call& call);
  bool apply_declared(const std::string& name, const Scope& scope, Value& value);

  const File& file_;
  const Dimensions& dimensions_;
  Budget budget_;
  Apportioner apportioner_;
  Recorder recorder_;
};

void Interpreter::run_main(const Inputs& inputs) {
  Scope scope{.body = file_.main, .opset = file_.opset};
  for (const Stored& weight : inputs.weights)
    scope.values[weight.name] = recorder_.add_stored(weight);
  for (const Declared& input : inputs.data)
    recorder_.add_input(input.name, scope.values[input.name] = input_value(input));
  const std::vector<Value> outputs = run(scope);
  for (size_t i = 0; i < outputs.size(); ++i)
    recorder_.add_output(file_.main.outputs[i].name, outputs[i]);
  recorder_.finish();
}

Value Interpreter::input_value(const Declared& input) {
  Value value{input.type};
  try {
    for (const Dimension& dimension : *input.shape) {
      const auto size = dimensions_.size_of(dimension);
      if (!size) throw Mismatch(quote(dimension.symbol) + " does not come to a size");
      value.shape.push_back(*size);
    }
    check_shape(value.shape);
  } catch (const Error& error) {
    throw error.at("input " + quote(input.name));
  }
  if (input.optional) recorder_.assume("an optional input is taken to be given", input.name);
  if (!input.sequence) return value;
  recorder_.assume("an input that is a sequence is taken to hold one tensor", input.name);
  value.trust = Value::Trust::kDerived;
  Value sequence = sequence_of({value});
  sequence.trust = value.trust;
  return sequence;
}

std::vector<Value> Interpreter::run(Scope& scope) {
  const Body& body = scope.body;
  budget_.spend(8 * std::ssize(body.initializers));
  for (const Stored& tensor : body.initializers)
    scope.values.emplace(tensor.name, recorder_.add_stored(tensor));
  for (const Node& node : body.nodes) run_node(node, scope);
  std::vector<Value> outputs;
  for (const Declared& output : body.outputs) {
    outputs.push_back(scope.look_up(output.name, "the graph's output"));
    budget_.spend(8 * steps_to_copy(outputs.back()));
  }
  return outputs;
}

std::vector<Value> Interpreter::run_inner(Scope scope, std::vector<Value> arguments) {
  check_limit(scope.depth, kMaxNesting, "levels of nested functions and subgraphs");
  budget_.spend_node();
  arguments.resize(scope.body.inputs.size(), {.form = Value::Form::kAbsent});
  for (size_t i = 0; i < arguments.size(); ++i) {
    budget_.spend(8 * steps_to_copy(arguments[i]));
    const bool absent = arguments[i].form == Value::Form::kAbsent;
    const std::string& name = scope.body.inputs[i].name;
    // Old subgraphs list their initializers as inputs.
    if (!absent || scope.body.initializers.empty()) scope.values[name] = std::move(arguments[i]);
  }
  return run(scope);
}

void Interpreter::run_node(const Node& node, Scope& scope) {
  budget_.spend_node();
  budget_.spend(std::ssize(node.attributes) + 4 * std::ssize(node.outputs));
  Call call(resolve_attributes(node, scope), scope.opset, budget_, apportioner_);
  call.name = scope.label(node.name);
  call.type = node.type;
  for (const std::string& name : node.outputs) call.output_names.push_back(scope.label(name));
  for (const std::string& name : node.inputs) {
    const Value* input = name.empty() ? nullptr : &scope.look_up(name, call.name);
    budget_.spend(input ? steps_to_copy(*input) : 1);
    call.inputs.push_back(input && input->form != Value::Form::kAbsent ? input : nullptr);
  }

  const Function* function = file_.function_for(node);
  const ControlRule control = find_control_rule(node.type);
  if (function || control) {
    const Recorder::Mark start = recorder_.mark();
    const auto run_body = [&](const Body& body, std::vector<Value> arguments) {
      return run_inner({body, &scope, scope.arguments, scope.opset, scope.depth + 1, scope.prefix},
                       std::move(arguments));
    };
    std::vector<Value> outputs =
        function ? run_function(*function, call, scope) : control({call, recorder_, run_body});
    if (outputs.size() < node.outputs.size())
      throw Mismatch("node " + quote(call.name) + " has more outputs than its body");
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      if (!node.outputs[i].empty()) recorder_.rename(outputs[i], call.output_names[i], start);
      call.outputs.push_back(std::move(outputs[i]));
    }
  } else {
    run_operator(node, call, scope);
  }
  for (size_t i = 0; i < node.outputs.size(); ++i)
    scope.values[node.outputs[i]] = std::move(call.outputs[i]);
}

std::vector<Value> Interpreter::run_function(const Function& function, const Call& call,
                                             const Scope& scope) {
  Attributes attributes = call.attributes();
  budget_.spend(std::ssize(function.defaults));
  for (const Attribute& fallback : function.defaults) attributes.emplace(fallback.name, &fallback);
  std::vector<Value> arguments;
  for (const Value* input : call.inputs)
    arguments.push_back(input ? *input : Value{.form = Value::Form::kAbsent});
  const int64_t opset = function.opset > 0 ? function.opset : scope.opset;
  return run_inner({function.body, nullptr, &attributes, opset, scope.depth + 1, call.name + "/"},
                   std::move(arguments));
}

// Returns why the rule gave no outputs, if it did not.
std::string Interpreter::infer(const Rule& rule, Call& call) {
  call.kind = rule.kind;
  call.roles = rule.roles;
  std::string obstacle;
  try {
    rule.infer(call);
    return call.type + " has more outputs than are known";
  } catch (const Undecided&) {
    obstacle = "the shape of " + call.type + " depends on run-time values or external data";
  } catch (const Mismatch& error) {
    if (call.exact())
      throw Mismatch(fmt::format("node {} ({}): {}", quote(call.name), call.type, error.what()));
    obstacle = call.type + " does not fit the shapes assumed before it, and counts no FLOPs";
    call.flops = 0;
  } catch (const Error& error) {
    throw error.at("node " + quote(call.name));
  }
  call.outputs.clear();
  call.unpacked.clear();
  return obstacle;
}

// Takes what the file declares of a shape. Returns whether that was all of it.
bool Interpreter::apply_declared(const std::string& name, const Scope& scope, Value& value) {
  const auto found = scope.body.declared.find(name);
  if (found == scope.body.declared.end() || found->second.sequence ||
      value.form != Value::Form::kTensor) {
    return false;
  }
  const Declared& declared = found->second;
  Shape shape;
  bool whole = true;
  for (const Dimension& dimension : *declared.shape) {
    budget_.spend(std::ssize(dimension.symbol));
    const auto size = dimensions_.size_of(dimension);
    whole &= size.has_value();
    shape.push_back(
        size.value_or(shape.size() < value.shape.size() ? value.shape[shape.size()] : 1));
  }
  // Part of a shape is worth less than one that was inferred.
  if (!whole && value.trust != Value::Trust::kGuessed) return false;
  check_shape(shape);
  if (shape != value.shape) value.numbers = nullptr;
  value.shape = shape;
  if (declared.type != Type::kUnknown) value.type = declared.type;
  if (whole) value.trust = Value::Trust::kExact;
  return whole;
}

void Interpreter::run_operator(const Node& node, Call& call, const Scope& scope) {
  std::string obstacle;
  const Rule* rule = find_rule(node.type);
  if (rule) {
    obstacle = infer(*rule, call);
  } else {
    call.kind = Kind::kUnknown;
    call.roles = "a*";
    obstacle = "the operator " + quote(node.type) + " is unknown, so its FLOPs are not counted";
  }
  const bool hands_on = call.hands_on && call.outputs.size() >= node.outputs.size();

  const size_t inferred = call.outputs.size();
  const bool exact = call.exact() && call.assumptions.empty();
  call.outputs.resize(node.outputs.size());
  bool guessed = false;
  bool declared = false;
  for (size_t i = 0; i < node.outputs.size(); ++i) {
    if (node.outputs[i].empty() || (i < inferred && exact)) continue;
    Value& output = call.outputs[i];
    if (i >= inferred) output = guess_from(call);
    output.trust = i < inferred ? Value::Trust::kDerived : Value::Trust::kGuessed;
    for (Value& item : output.items) item.trust = output.trust;
    const bool whole = !hands_on && apply_declared(node.outputs[i], scope, output);
    if (i >= inferred) (whole ? declared : guessed) = true;
  }
  if (guessed) {
    call.assume(obstacle +
                "; its output is guessed to be like its input, and so later shapes may "
                "be wrong");
  } else if (declared || !rule) {
    call.assume(obstacle + "; its output has the shape that the file declares");
  }
  if (!hands_on) return recorder_.record(call);
  for (const std::string& assumption : call.assumptions) recorder_.assume(assumption, call.name);
}

}  // namespace

void interpret(const File& file, const Inputs& inputs, const Dimensions& dimensions, Graph& graph) {
  Interpreter(file, dimensions, graph).run_main(inputs);
}

}  // namespace tokenyard::onnx
