// Parsing of op signatures, and matching a node's inputs and outputs to their arguments.
#include "engine/graph/signature.h"

#include <locale>
#include <utility>

namespace engine::internal {
namespace {

class SignatureParser {
 public:
  explicit SignatureParser(OpDef& def) : def_(def), rest_(def.signature) {}

  void parse() {
    def_.name = word();
    if (accept("<")) {
      do {
        def_.type_variables.push_back(type_variable());
      } while (accept(","));
      expect(">");
    }
    def_.inputs = arguments();
    if (accept("->")) def_.outputs = arguments();
    skip_spaces();
    if (!rest_.empty()) fail_expecting("the end");
  }

 private:
  TypeVariable type_variable() {
    TypeVariable variable{.name = word()};
    expect(":");
    do {
      variable.allowed = variable.allowed | type_set(word());
    } while (accept("|"));
    if (accept("=")) variable.fallback = type(word());
    return variable;
  }

  TypeSet type_set(std::string_view name) const {
    if (name == "float") return kFloats;
    if (name == "integer") return kIntegers;
    if (name == "index") return kIndices;
    if (name == "number") return kNumbers;
    if (name == "complex") return kComplex;
    if (name == "real") return kReal;
    if (name == "plain") return kPlain;
    if (name == "any") return kAnyType;
    return {type(name)};
  }

  DType type(std::string_view name) const {
    const std::optional<DType> parsed = parse_dtype(name);
    if (!parsed) fail("in the signature '{}', '{}' is neither a type nor a type variable", def_.signature, name);
    return *parsed;
  }

  std::vector<ArgDef> arguments() {
    std::vector<ArgDef> list;
    expect("(");
    while (!accept(")")) {
      if (!list.empty()) expect(",");
      list.push_back(argument());
    }
    return list;
  }

  // The qualifiers may stand before the name or before the type.
  ArgDef argument() {
    ArgDef arg;
    arg.name = word();
    while (!accept(":")) {
      if (!qualify(arg, arg.name)) fail_expecting("':'");
      arg.name = word();
    }
    arg.is_type_list = accept("*");
    std::string type_name = word();
    if (qualify(arg, type_name)) type_name = word();
    if (accept("*")) arg.count_attr = std::exchange(type_name, word());
    bool is_variable = arg.is_type_list;
    for (const TypeVariable& variable : def_.type_variables) is_variable |= variable.name == type_name;
    if (is_variable) {
      arg.type_attr = type_name;
    } else {
      arg.dtype = type(type_name);
    }
    return arg;
  }

  static bool qualify(ArgDef& arg, std::string_view qualifier) {
    arg.is_const |= qualifier == "const";
    arg.is_ref |= qualifier == "ref";
    return qualifier == "const" || qualifier == "ref";
  }

  std::string word() {
    skip_spaces();
    size_t length = 0;
    while (length < rest_.size() && (std::isalnum(rest_[length], std::locale::classic()) || rest_[length] == '_')) {
      ++length;
    }
    if (length == 0) fail_expecting("a name");
    std::string name(rest_.substr(0, length));
    rest_.remove_prefix(length);
    return name;
  }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) fail_expecting(text("'{}'", token));
  }

  void skip_spaces() {
    while (rest_.starts_with(' ') || rest_.starts_with('\n')) rest_.remove_prefix(1);
  }

  [[noreturn]] void fail_expecting(std::string_view wanted) const {
    fail("in the signature '{}', expected {} before '{}'", def_.signature, wanted, rest_);
  }

  OpDef& def_;
  std::string_view rest_;
};

// The length of a list argument according to an attribute, or -1 if that is not set.
int64_t declared_length(const ArgDef& arg, const Attr* attr) {
  constexpr int64_t kLongestList = 1 << 20;
  if (attr == nullptr || !attr->has_value()) return -1;
  if (arg.is_type_list) return static_cast<int64_t>(attr->as<std::vector<DType>>().size());
  const int64_t length = attr->as<int64_t>();
  require(length >= 0 && length <= kLongestList, "the attribute '{}' must be between 0 and {}, not {}", arg.count_attr,
          kLongestList, length);
  return length;
}

const std::string& length_attr(const ArgDef& arg) { return arg.is_type_list ? arg.type_attr : arg.count_attr; }

}  // namespace

void parse_signature(OpDef& def) { SignatureParser(def).parse(); }

std::vector<const ArgDef*> input_args(const OpDef& def, const Attrs& attrs, size_t input_count) {
  // Lists whose length no attribute gives share the inputs that are left over.
  const auto length_of = [&](const ArgDef& arg) {
    return arg.is_list() ? declared_length(arg, find_attr(attrs, length_attr(arg))) : 1;
  };
  int64_t counted = 0, open_lists = 0;
  for (const ArgDef& arg : def.inputs) {
    const int64_t length = length_of(arg);
    (length < 0 ? open_lists : counted) += length < 0 ? 1 : length;
  }
  const int64_t spare = static_cast<int64_t>(input_count) - counted;
  if (spare < 0 || (open_lists == 0 ? spare != 0 : spare % open_lists != 0)) {
    fail("{} inputs do not fit the signature {}", input_count, def.signature);
  }
  std::vector<const ArgDef*> args;
  args.reserve(input_count);
  for (const ArgDef& arg : def.inputs) {
    const int64_t length = length_of(arg);
    args.insert(args.end(), length < 0 ? spare / open_lists : length, &arg);
  }
  return args;
}

std::vector<const ArgDef*> output_args(const Node& node) {
  std::vector<const ArgDef*> args;
  for (const ArgDef& arg : node.def->outputs) {
    const int64_t length = arg.is_list() ? declared_length(arg, node.find_attr(length_attr(arg))) : 1;
    require(length >= 0, "the attribute '{}' is required", length_attr(arg));
    args.insert(args.end(), length, &arg);
  }
  return args;
}

}  // namespace engine::internal
