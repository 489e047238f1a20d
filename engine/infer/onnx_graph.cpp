#include "engine/infer/onnx_graph.h"

#include <protozero/pbf_writer.hpp>

namespace holdfast {
namespace {

using Writer = protozero::pbf_writer;

// Old enough for any runtime in use.
constexpr int kIrVersion = 7, kOperatorSet = 13;

// The field numbers of onnx.proto, by message.
// clang-format off
struct Model { enum { ir_version = 1, producer_name = 2, producer_version = 3, graph = 7, opset = 8, metadata = 14 }; };
struct Graph { enum { node = 1, name = 2, initializer = 5, input = 11, output = 12 }; };
struct Node { enum { input = 1, output = 2, name = 3, op_type = 4, attribute = 5 }; };
struct Attribute { enum { name = 1, i = 3, ints = 8, type = 20 }; enum Type { kInt = 2, kInts = 7 }; };
struct Initializer { enum { dims = 1, data_type = 2, name = 8, raw_data = 9 }; };
struct ValueInfo { enum { name = 1, type = 2 }; };
struct Type { enum { tensor_type = 1 }; };
struct TensorType { enum { elem_type = 1, shape = 2 }; };
struct TensorShape { enum { dim = 1 }; };
struct Dimension { enum { value = 1, param = 2 }; };
struct OperatorSet { enum { version = 2 }; };
struct Entry { enum { key = 1, value = 2 }; };
// clang-format on

void describe_value(std::string& bytes, int field, const std::string& name, OnnxGraph::ElementType element,
                    const OnnxGraph::Extents& extents) {
  Writer graph(bytes), value(graph, field);
  value.add_string(ValueInfo::name, name);
  Writer type(value, ValueInfo::type), tensor(type, Type::tensor_type);
  tensor.add_int32(TensorType::elem_type, element);
  Writer shape(tensor, TensorType::shape);
  Writer(shape, TensorShape::dim).add_string(Dimension::param, "batch");
  for (const int64_t extent : extents) Writer(shape, TensorShape::dim).add_int64(Dimension::value, extent);
}

}  // namespace

std::string OnnxGraph::input(const std::string& name, ElementType type, const Extents& extents) {
  describe_value(graph_, Graph::input, name, type, extents);
  return name;
}

void OnnxGraph::output(const std::string& name, const Extents& extents) {
  describe_value(graph_, Graph::output, name, kFloat, extents);
}

std::string OnnxGraph::constant(const std::string& name, std::span<const int64_t> extents,
                                std::span<const float> values) {
  return initializer(name, kFloat, extents, std::as_bytes(values));
}

std::string OnnxGraph::integers(const std::string& name, const Extents& values) {
  return initializer(name, kInt64, Extents{std::ssize(values)}, std::as_bytes(std::span(values)));
}

std::string OnnxGraph::initializer(const std::string& name, ElementType type, std::span<const int64_t> extents,
                                   std::span<const std::byte> bytes) {
  Writer graph(graph_), tensor(graph, Graph::initializer);
  for (const int64_t extent : extents) tensor.add_int64(Initializer::dims, extent);
  tensor.add_int32(Initializer::data_type, type);
  tensor.add_string(Initializer::name, name);
  tensor.add_bytes(Initializer::raw_data, reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return name;
}

std::string OnnxGraph::node(const std::string& name, const char* op, const std::vector<std::string>& inputs,
                            const Attributes& attributes) {
  Writer graph(graph_), node(graph, Graph::node);
  for (const std::string& input : inputs) node.add_string(Node::input, input);
  node.add_string(Node::output, name);
  node.add_string(Node::name, name);
  node.add_string(Node::op_type, op);
  const auto add = [&](const std::string& key, Attribute::Type type, int field, const Extents& values) {
    Writer attribute(node, Node::attribute);
    attribute.add_string(Attribute::name, key);
    for (const int64_t value : values) attribute.add_int64(field, value);
    attribute.add_enum(Attribute::type, type);
  };
  for (const auto& [key, values] : attributes.lists) add(key, Attribute::kInts, Attribute::ints, values);
  for (const auto& [key, value] : attributes.scalars) add(key, Attribute::kInt, Attribute::i, {value});
  return name;
}

std::string OnnxGraph::signature() {
  std::string bytes;
  Writer model(bytes);
  model.add_int64(Model::ir_version, kIrVersion);
  model.add_string(Model::producer_name, "holdfast");
  return bytes;
}

std::string OnnxGraph::model(const std::map<std::string, std::string>& metadata) const {
  std::string bytes = signature(), graph_name;
  Writer(graph_name).add_string(Graph::name, "holdfast");
  Writer model(bytes);
  model.add_string(Model::producer_version, HOLDFAST_VERSION);
  model.add_bytes_vectored(Model::graph, graph_name, graph_);
  Writer(model, Model::opset).add_int64(OperatorSet::version, kOperatorSet);
  for (const auto& [key, value] : metadata) {
    Writer entry(model, Model::metadata);
    entry.add_string(Entry::key, key);
    entry.add_string(Entry::value, value);
  }
  return bytes;
}

}  // namespace holdfast
