#include "onnx/parse.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/unicode.h"
#include "onnx/limits.h"
#include "onnx/structure.h"
#include "onnx/wire.h"

// Field numbers are those of onnx.proto.

namespace tokenyard::onnx {
namespace {

constexpr char kFetchAgain[] = "download or export it again";

bool is_standard(const std::string& domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualified(const std::string& domain, const std::string& type) {
  return is_standard(domain) ? type : domain + "." + type;
}

Dimension parse_dimension(Message message) {
  enum { kSize = 1, kSymbol };
  Dimension dimension;
  while (message.next()) {
    if (message.field() == kSize) dimension.size = message.integer();
    if (message.field() == kSymbol) dimension.symbol = message.text();
  }
  // Converters write these for a size that they do not know.
  if (dimension.symbol == "?" || dimension.symbol == "None" || dimension.symbol == "-1")
    dimension.symbol.clear();
  message.wire().keep(sizeof(dimension));
  return dimension;
}

void parse_tensor_type(Message message, Declared& declared) {
  enum { kElement = 1, kShape };
  enum { kDimension = 1 };
  while (message.next()) {
    if (message.field() == kElement) declared.type = type_of(message.integer());
    if (message.field() != kShape) continue;
    auto& shape = declared.shape.emplace();
    for (Message dimensions = message.message(); dimensions.next();) {
      if (dimensions.field() == kDimension) shape.push_back(parse_dimension(dimensions.message()));
      check_limit(std::ssize(shape), kMaxRank, "dimensions in a tensor");
    }
  }
}

void parse_type(Message message, Declared& declared, int depth) {
  enum { kTensor = 1, kSequence = 4, kSparse = 8, kOptional };
  enum { kItem = 1 };
  check_limit(depth, kMaxNesting, "levels of nested types");
  while (message.next()) {
    const uint32_t field = message.field();
    if (field == kTensor || field == kSparse) parse_tensor_type(message.message(), declared);
    if (field != kSequence && field != kOptional) continue;
    (field == kSequence ? declared.sequence : declared.optional) = true;
    for (Message inner = message.message(); inner.next();) {
      if (inner.field() == kItem) parse_type(inner.message(), declared, depth + 1);
    }
  }
}

Declared parse_declared(Message message) {
  enum { kName = 1, kType };
  Declared declared;
  while (message.next()) {
    if (message.field() == kName) declared.name = message.text();
    if (message.field() == kType) parse_type(message.message(), declared, 0);
  }
  message.wire().keep(sizeof(declared));
  return declared;
}

void declare(const Declared& declared, Body& body) {
  if (declared.shape) body.declared[declared.name] = declared;
}

Body parse_graph(Message message, int depth);

Attribute parse_attribute(Message message, int depth) {
  enum { kName = 1, kFloat, kInt, kText, kTensor, kGraph, kFloats, kInts, kTexts };
  enum { kReference = 21, kSparse };
  Attribute attribute;
  while (message.next()) {
    switch (message.field()) {
      case kName: attribute.name = message.text(); break;
      case kReference: attribute.reference = message.text(); break;
      case kText: attribute.text = clean_text(message.bytes().substr(0, kMaxTextBytes)); break;
      case kTexts: ++attribute.length; break;
      case kInt:
      case kInts: message.append_integers(attribute.integers, kMaxListLength); break;
      case kFloat:
      case kFloats:
        attribute.length += message.append_floats<float>(attribute.numbers, kMaxRank);
        break;
      case kTensor:
        attribute.tensor = std::make_shared<Stored>(parse_tensor(message.message()));
        break;
      case kSparse:
        attribute.tensor = std::make_shared<Stored>(parse_sparse_tensor(message.message()));
        break;
      case kGraph:
        attribute.body = std::make_shared<Body>(parse_graph(message.message(), depth + 1));
        break;
      default: break;
    }
  }
  message.wire().keep(sizeof(attribute) + attribute.text.size() + 8 * attribute.integers.size());
  return attribute;
}

Node parse_node(Message message, int depth) {
  enum { kInput = 1, kOutput, kName, kType, kAttribute, kDomain = 7, kOverload };
  Node node;
  std::string domain;
  while (message.next()) {
    switch (message.field()) {
      case kInput: node.inputs.push_back(message.text()); break;
      case kOutput: node.outputs.push_back(message.text()); break;
      case kName: node.name = message.text(); break;
      case kType: node.type = message.text(); break;
      case kDomain: domain = message.text(); break;
      case kOverload: node.overload = message.text(); break;
      case kAttribute: node.attributes.push_back(parse_attribute(message.message(), depth)); break;
      default: break;
    }
    check_limit(std::ssize(node.attributes), kMaxAttributes, "attributes on a node");
  }
  if (node.type.empty()) throw Error("node " + quote(node.name) + " has no operator", kFetchAgain);
  node.type = qualified(domain, node.type);
  if (node.name.empty())
    node.name = node.outputs.empty() || node.outputs[0].empty() ? node.type : node.outputs[0];
  message.wire().keep(sizeof(node));
  return node;
}

Body parse_graph(Message message, int depth) {
  enum { kNode = 1, kName, kInitializer = 5, kInput = 11, kOutput, kValueInfo, kSparse = 15 };
  check_limit(depth, kMaxNesting, "levels of nested subgraphs");
  message.wire().keep(sizeof(Body));
  Body body;
  while (message.next()) {
    switch (message.field()) {
      case kNode: body.nodes.push_back(parse_node(message.message(), depth)); break;
      case kName: body.name = message.text(); break;
      case kInitializer: body.initializers.push_back(parse_tensor(message.message())); break;
      case kSparse: body.initializers.push_back(parse_sparse_tensor(message.message())); break;
      case kInput: body.inputs.push_back(parse_declared(message.message())); break;
      case kOutput: body.outputs.push_back(parse_declared(message.message())); break;
      case kValueInfo: declare(parse_declared(message.message()), body); break;
      default: break;
    }
  }
  for (const Declared& output : body.outputs) declare(output, body);
  return body;
}

// Sets `opset` if the import is of the standard domain.
void parse_import(Message message, int64_t& opset) {
  enum { kDomain = 1, kVersion };
  std::string domain;
  int64_t version = 0;
  while (message.next()) {
    if (message.field() == kDomain) domain = message.text();
    if (message.field() == kVersion) version = message.integer();
  }
  if (is_standard(domain)) opset = version;
}

void parse_function(Message message, File& file) {
  enum { kName = 1, kInput = 4, kOutput, kNode = 7, kImport = 9, kDomain, kDefault };
  enum { kValueInfo = 12, kOverload };
  Function function;
  Body& body = function.body;
  std::string domain;
  std::string overload;
  while (message.next()) {
    switch (message.field()) {
      case kName: body.name = message.text(); break;
      case kDomain: domain = message.text(); break;
      case kOverload: overload = message.text(); break;
      case kInput: body.inputs.push_back({message.text()}); break;
      case kOutput: body.outputs.push_back({message.text()}); break;
      case kNode: body.nodes.push_back(parse_node(message.message(), 0)); break;
      case kImport: parse_import(message.message(), function.opset); break;
      case kDefault: function.defaults.push_back(parse_attribute(message.message(), 0)); break;
      case kValueInfo: declare(parse_declared(message.message()), body); break;
      default: break;
    }
    check_limit(std::ssize(function.defaults), kMaxAttributes, "attributes on a function");
  }
  message.wire().keep(sizeof(function));
  const std::string type = qualified(domain, body.name);
  file.functions[{type, overload}] = std::move(function);
}

File parse_model(Message message) {
  enum { kIrVersion = 1, kProducer, kProducerVersion, kGraph = 7, kImport };
  enum { kTraining = 20, kFunction = 25 };
  File file;
  int64_t ir_version = 0;
  std::string version;
  bool has_imports = false;
  while (message.next()) {
    has_imports |= message.field() == kImport;
    switch (message.field()) {
      case kIrVersion: ir_version = message.integer(); break;
      case kProducer: file.producer = message.text(); break;
      case kProducerVersion: version = message.text(); break;
      case kGraph: file.main = parse_graph(message.message(), 0); break;
      case kImport: parse_import(message.message(), file.opset); break;
      case kTraining: file.has_training_graphs = true; break;
      case kFunction: parse_function(message.message(), file); break;
      default: break;
    }
  }
  if (file.main.nodes.empty() && file.main.outputs.empty())
    throw Error("the file has no graph, so it is truncated or not a model", kFetchAgain);
  // Imports came with version 3 of the format. They are written after the graph.
  if (!has_imports && ir_version >= 3)
    throw Error("the file names no opset, so it is probably truncated", kFetchAgain);
  if (!has_imports) file.opset = 1;
  if (!version.empty()) file.producer += " " + version;
  return file;
}

}  // namespace

// Writers put the format's version first, and then one of the fields that follow it.
bool starts_like_onnx(std::string_view bytes) {
  constexpr std::string_view kSecondKeys = "\x12\x1a\x22\x28\x32\x3a\x42";
  return bytes.size() > 3 && bytes[0] == '\x08' && bytes[1] > 0 && bytes[1] < 64 &&
         kSecondKeys.find(bytes[2]) != std::string_view::npos;
}

File parse_file(std::string_view bytes, std::function<void()> release) {
  if (bytes.empty()) throw Error("the file is empty", kFetchAgain);
  if (bytes.starts_with("version https://git-lfs"))
    throw Error("the file is a Git LFS pointer, not the model", "fetch it with `git lfs pull`");
  Wire wire(bytes, std::move(release));
  try {
    File file = parse_model({bytes, wire});
    check_structure(file);
    return file;
  } catch (const protozero::exception&) {
    if (starts_like_onnx(bytes)) throw Error("the file is truncated or damaged", kFetchAgain);
    throw Error("the file is not ONNX: it starts with " + quote(clean_text(bytes.substr(0, 16))),
                "give the binary file that torch.onnx.export or onnx.save writes");
  }
}

std::string clean_text(std::string_view text) {
  const auto is_c1_control = [](char first, char second) {
    return first == '\xc2' && static_cast<unsigned char>(second) < 0xa0;
  };
  const bool sound = is_utf8(text) && std::ranges::adjacent_find(text, is_c1_control) == text.end();
  std::string clean;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f || (byte > 0x7f && !sound)) {
      clean += fmt::format("\\x{:02x}", byte);
    } else {
      clean += c;
    }
  }
  return clean;
}

}  // namespace tokenyard::onnx
