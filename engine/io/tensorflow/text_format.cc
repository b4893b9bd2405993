// Messages in the binary and text forms of protocol buffers, with errors thrown rather than logged.
#include "engine/io/tensorflow/text_format.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include <charconv>
#include <limits>

#include "engine/core/fail.h"

namespace engine::internal {
namespace {

using google::protobuf::TextFormat;

struct FirstError : google::protobuf::io::ErrorCollector {
  void RecordError(int line, int column, absl::string_view cause) override {
    if (message.empty()) message = text("line {}, column {}: {}", line + 1, column + 1, std::string(cause));
  }
  std::string message;
};

// The library's choice of digits depends on the C locale. It also prints every NaN alike, though it reads "-nan", which
// is the one that x86 arithmetic makes.
struct NumberPrinter : TextFormat::FastFieldValuePrinter {
  void PrintFloat(float value, TextFormat::BaseTextGenerator* out) const override {
    const std::string few = text("{:.6g}", value);
    double read_back = 0;  // The parser too reads a double first.
    std::from_chars(few.data(), few.data() + few.size(), read_back);
    out->PrintString(static_cast<float>(read_back) == value ? few : text("{:.9g}", value));
  }
  void PrintDouble(double value, TextFormat::BaseTextGenerator* out) const override {
    out->PrintString(text("{}", value));
  }
};

}  // namespace

bool parse_binary(std::string_view bytes, google::protobuf::Message& message) {
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail(ErrorCode::resource_exhausted, "the file is larger than the 2 GiB that a protocol buffer can be");
  }
  return message.ParseFromArray(bytes.data(), static_cast<int>(bytes.size()));
}

std::string normalized_text(std::string_view text) {
  return absl::StrReplaceAll(absl::StripPrefix(text, "\ufeff"), {{"\r\n", "\n"}, {"\r", "\n"}});
}

void parse_text(std::string_view text, google::protobuf::Message& message, bool skip_unknown_fields) {
  FirstError error;
  TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(skip_unknown_fields);
  parser.SetRecursionLimit(100);  // That of the binary form.
  if (!parser.ParseFromString(normalized_text(text), &message)) fail("cannot read this as pbtxt: {}", error.message);
}

std::string to_text(const google::protobuf::Message& message) {
  const std::unique_ptr<google::protobuf::Message> known(message.New());
  known->CopyFrom(message);
  known->DiscardUnknownFields();
  if (known->ByteSizeLong() != message.ByteSizeLong()) {
    fail(ErrorCode::unimplemented,
         "the graph has fields of a newer TensorFlow, which pbtxt would lose; use .pb or .yaml");
  }
  TextFormat::Printer printer;
  printer.SetDefaultFieldValuePrinter(new NumberPrinter);  // The printer owns it.
  std::string text;
  require(printer.PrintToString(message, &text), "cannot print the graph");
  return text;
}

}  // namespace engine::internal
