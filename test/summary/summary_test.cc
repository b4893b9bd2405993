// What summaries hold, as graph ops and as plain calls, and how they are printed.
#include <gif_lib.h>
#include <png.h>

#include <cmath>
#include <fstream>
#include <sstream>

#include "engine/inputs.h"
#include "engine/session.h"
#include "engine/variables.h"
#include "summary/encoders.h"
#include "test/summary/log_folder.h"

namespace engine::test {
namespace {

using namespace std::chrono_literals;
using namespace std::string_literals;
using summary::Writer;

template <class Data>
Data data_of(const Value& summary) {
  return std::get<Data>(summary::read(Session().run(summary)).at(0).data);
}

std::string buckets_of(const char* values, int count) {
  std::ostringstream out;
  for (const auto& [left, right, n] :
       data_of<summary::Histogram>(summary::histogram("h", parse_tensor(values), {.buckets = count})).buckets) {
    out << left << ".." << right << ":" << n << " ";
  }
  return out.str();
}

std::vector<int> rgb_of(const char* image) {
  const std::string file = data_of<summary::Images>(summary::image("i", parse_tensor(image))).files.at(0);
  png_image png = {.version = PNG_IMAGE_VERSION};
  png_image_begin_read_from_memory(&png, file.data(), file.size());
  png.format = PNG_FORMAT_RGB;
  std::vector<uint8_t> pixels(PNG_IMAGE_SIZE(png));
  png_image_finish_read(&png, nullptr, pixels.data(), 0, nullptr);
  return {pixels.begin(), pixels.end()};
}

TEST_CASE_METHOD(LogFolder, "At most max_outputs of a batch are logged") {
  const Tensor images(uint8, {5, 2, 2, 1}), clips(float32, {5, 8}), videos(uint8, {5, 2, 2, 2, 1});
  for (const int most : {1, 4, 9}) {
    const size_t logged = std::min(most, 5);
    CHECK(data_of<summary::Images>(summary::image("i", images, {.max_outputs = most})).files.size() == logged);
    CHECK(data_of<summary::Audio>(summary::audio("a", clips, 8, {.max_outputs = most})).files.size() == logged);
    CHECK(data_of<summary::Images>(summary::video("v", videos, {.max_outputs = most})).files.size() == logged);
  }
}

TEST_CASE_METHOD(LogFolder, "A merged summary reads as typed values, with tags under their scopes") {
  const Value x = placeholder(float32, {}, "x");
  summary::scalar("cost", x);
  summary::scalar("cost", 2);
  {
    const Scope layer = name_scope("layer");
    summary::text("any tag: \xff", "<b>", {.collections = {"summaries", "verbose"}});
    summary::scalar("hidden", x, {.collections = {"verbose"}});
  }
  const Session session;
  const auto items = summary::read(session.run(summary::merge_all(), {{x, 0.5f}}));
  REQUIRE(items.size() == 3);
  CHECK(items[0].tag + items[1].tag + items[2].tag == "costcost_1layer/any tag: \uFFFD");
  CHECK(std::get<double>(items[0].data) == 0.5);
  CHECK(std::get<Tensor>(items[2].data).item<std::string>() == "<b>");
  CHECK(summary::read(session.run(summary::merge_all({"summaries", "verbose"}), {{x, 0.5f}})).size() == 4);
}

TEST_CASE_METHOD(LogFolder, "Merging no summaries gives a valid empty one") {
  const Tensor empty = Session().run(summary::merge_all());
  CHECK(summary::read(empty).empty());
  Writer(folder).write(empty, 0);
  CHECK(logged().empty());
}

TEST_CASE_METHOD(LogFolder, "A histogram has finite edges whatever its values") {
  CHECK(buckets_of("int32 [0 1 2 4]", 2) == "0..2:2 2..4:2 ");
  CHECK(buckets_of("[nan 1 inf 3 -inf]", 2) == "1..2:1 2..3:1 ");
  CHECK(buckets_of("[7 7 7]", 30) == "7..7:3 ");
  CHECK(buckets_of("[nan]", 30) == "");
  CHECK(buckets_of("(0) []", 30) == "");
  CHECK(buckets_of("float64 [-1.7e308 1.7e308]", 2) == "-1.7e+308..0:1 0..1.7e+308:1 ");
}

TEST_CASE_METHOD(LogFolder, "Float pixels span 0 to 1, or their own wider range, and bad ones are red") {
  CHECK(rgb_of("uint8 (1,1,1,3) [1 2 3]") == std::vector{1, 2, 3});
  CHECK(rgb_of("(1,1,2,3) [0 0.2 0.4 0 nan 0]") == std::vector{0, 51, 102, 255, 0, 0});
  CHECK(rgb_of("(1,1,1,3) [-1 0 4]") == std::vector{0, 51, 255});
}

TEST_CASE_METHOD(LogFolder, "Audio is clipped 16-bit sound") {
  const std::string file =
      data_of<summary::Audio>(summary::audio("s", parse_tensor("[[0.5 -2 2 nan]]"), 8000)).files[0];
  CHECK(file.substr(0, 16) == "RIFF\x2c\0\0\0WAVEfmt "s);
  CHECK(file.substr(44) == "\x00\x40\x00\x80\xff\x7f\x00\x00"s);
}

TEST_CASE_METHOD(LogFolder, "A video keeps up to 256 colours a frame exactly, and more of them nearly") {
  for (const int64_t side : {16, 64}) {
    const Tensor frames = random_tensor(float32, {1, 2, side, side, 3}, 1, 0, 255).cast(uint8);
    std::ofstream(folder + "/v.gif")
        << data_of<summary::Images>(summary::video("v", frames, {.frames_per_second = 4})).files[0];
    GifFileType* gif = DGifOpenFileName((folder + "/v.gif").c_str(), nullptr);
    REQUIRE(DGifSlurp(gif) == GIF_OK);
    REQUIRE(gif->ImageCount == 2);
    GraphicsControlBlock control;
    DGifSavedExtensionToGCB(gif, 1, &control);
    CHECK(control.DelayTime == 25);
    int worst = 0;
    const uint8_t* wanted = frames.values<uint8_t>().data();
    for (const SavedImage& frame : std::span(gif->SavedImages, 2)) {
      for (const GifByteType index : std::span(frame.RasterBits, side * side)) {
        const GifColorType color = frame.ImageDesc.ColorMap->Colors[index];
        for (const int level : {color.Red, color.Green, color.Blue})
          worst = std::max(worst, std::abs(level - *wanted++));
      }
    }
    CHECK(worst < (side == 16 ? 1 : 64));
    DGifCloseFile(gif, nullptr);
  }
}

TEST_CASE_METHOD(LogFolder, "A PR curve counts the predictions at or above each threshold") {
  const Value curve = summary::pr_curve("p", {1, 0, 1, 1}, {1.0, 0.6, 0.5, 0.1}, {.num_thresholds = 3});
  CHECK(difference(data_of<Tensor>(curve),
                   "[[3 2 1] [1 1 0] [0 0 1] [0 1 2] [0.75 0.666667 1] [1 0.666667 0.333333]]") == "");
}

TEST_CASE("Invalid UTF-8 is replaced byte by byte, and valid text is kept") {
  CHECK(internal::valid_utf8("é损📈") == "é损📈");
  for (const std::string bad : {"\x80", "\xc0\xaf", "\xe2\x82", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xff"}) {
    CHECK(internal::valid_utf8(bad).size() == 3 * bad.size());
  }
}

TEST_CASE_METHOD(LogFolder, "Data of the wrong form is refused by cause, and the writer still works") {
  const Writer log(folder);
  const auto fails = [](const auto& work, const char* cause) { CHECK_THAT(error_of(work), ContainsSubstring(cause)); };
  fails([&] { log.scalar("a", Tensor({1, 2}), 0); }, "must be one number");
  fails([&] { log.histogram("a", "text", 0); }, "cannot be string");
  fails([&] { log.histogram("a", 1, 0, {.buckets = 0}); }, "buckets");
  fails([&] { log.image("a", Tensor(float32, {3, 8, 8}), 0); }, "channels, on its last axis");
  fails([&] { log.image("a", Tensor(float32, {0, 8}), 0); }, "at least one pixel");
  fails([&] { log.audio("a", Tensor(float32, {8}), NAN, 0); }, "sample rate");
  fails([&] { log.text("a", 1, 0); }, "text cannot be int32");
  fails([&] { log.pr_curve("a", {true}, {0.5f, 0.5f}, 0); }, "the labels have the shape");
  fails([&] { log.embedding("e", Tensor(float32, {2, 2}), {.labels = {1, 2, 3}}); }, "there are 2 vectors");
  fails([&] { log.embedding("e", {{NAN}, {1.0f}}); }, "vector 0");
  fails([&] { log.hparams({{"a", 1}, {"a", 2}}); }, "given twice");
  fails([&] { log.graph(Graph()); }, "no operations");
  fails([&] { log.write("not a summary", 0); }, "not a summary");
  fails([&] { log.write(1.0f, 0); }, "string tensor");
  log.scalar("a", Tensor(int64_t{3}), 0);
  CHECK(logged() == Lines{"a 0 3"});
}

TEST_CASE_METHOD(LogFolder, "Whatever bytes are written as a summary, the log holds only whole values") {
  const Value all = summary::merge({summary::scalar("s", 1), summary::histogram("h", {1, 2}, {.buckets = 2}),
                                    summary::text("t", "x"), summary::audio("a", Tensor(float32, {1, 1}), 10)});
  const auto good = Session().run(all).item<std::string>();
  const Writer log(folder);
  size_t accepted = 0;
  for (size_t i = 0; i < good.size(); ++i) {
    for (const int flip : {0x01, 0x08, 0x80}) {
      std::string bytes = good;
      bytes[i] = static_cast<char>(bytes[i] ^ flip);
      accepted += error_of([&] { log.write(bytes, 0); }) == "no error";
    }
  }
  log.close();
  CHECK(logged().size() >= accepted);
  CHECK(accepted > 0);
  CHECK(warnings.empty());
}

TEST_CASE_METHOD(LogFolder, "Graph ops log at the step that a variable holds") {
  const Variable step = variable(int64_t{5'000'000'000}, "step");
  std::optional<Writer> log(std::in_place, folder, summary::WriterOptions{.flush_interval = 24h});
  const Operation write = log->write_op(summary::scalar("a", 1), step);
  const Scope after = control_dependencies({write});
  const Operation tick = group({assign_add(step, 1), log->flush_op()});
  const Session session;
  session.run(step.initializer());
  for (int i = 0; i < 2; ++i) session.run(tick);
  CHECK(logged() == Lines{"a 5000000000 1", "a 5000000001 1"});
  log.reset();
  CHECK_THAT(error_of([&] { session.run(tick); }), ContainsSubstring("no longer exists"));
}

TEST_CASE_METHOD(LogFolder, "A model's writer ops use the caller's folder, and never the one that it names") {
  std::vector<Operation> steps;
  for (const std::string name : {"train", "test"}) {
    const Value writer = add_operation({"SummaryWriter", {}, {{"shared_name", name}}}).output();
    const Operation create = add_operation({"CreateSummaryFileWriter", {writer, folder + "/named", 1, 1, ".v2"}});
    const Scope after = control_dependencies({create});
    const Tensor image = parse_tensor("(1,1,1,1) [1]"), bad_color = parse_tensor("uint8 [9]");
    steps.push_back(group({add_operation({"WriteScalarSummary", {writer, 1, "loss", int(name.size())}})}));
    if (name == "test") continue;
    steps.push_back(add_operation({"WriteSummary", {writer, 2, "hi", "t", internal::metadata_of("text")}}));
    steps.push_back(add_operation({"WriteImageSummary", {writer, 3, "i", image, bad_color}}));
    steps.push_back(add_operation({"WriteAudioSummary", {writer, 4, "s", Tensor(float32, {1, 4}), 8}}));
    steps.push_back(add_operation({"WriteHistogramSummary", {writer, 5, "h", Tensor(float32, {0})}}));
    steps.push_back(add_operation({"CloseSummaryWriter", {writer}}));
  }
  const Session session;
  session.run({.targets = steps});
  CHECK(std::filesystem::is_empty(folder));

  const Writer log(folder);
  log.attach(session);
  for (const Operation& step : steps) session.run(step);
  log.close();
  CHECK(logged() == Lines{"loss 1 5", "t 2 \"hi\"", "i/image/0 3 1 image of 1x1",
                          "s/audio/0 4 1 clip of 0.5 s, 1 channel, 8 Hz", "h 5 no values"});
  CHECK(logged("/writer_2") == Lines{"loss 1 4"});
  CHECK(!std::filesystem::exists(folder + "/named"));
}

TEST_CASE_METHOD(LogFolder, "The training code chooses which collections print, and all of them are logged") {
  summary::scalar("cost", 0.5f);
  summary::scalar("detail", 2, {.collections = {"verbose"}});
  const Tensor fetched = Session().run(summary::merge_all({"summaries", "verbose"}));
  const auto printed = [&](const summary::Collections& console) {
    std::ostringstream out;
    const Writer log(folder, {.console = console, .console_stream = &out});
    log.write(fetched, 7);
    log.scalar("plain", 3, 7, {.collections = {"verbose"}});
    log.close();
    std::string tags;
    for (const char* tag : {"cost", "detail", "plain"}) tags += out.str().find(tag) != std::string::npos ? tag : "";
    return tags;
  };
  CHECK(printed({}) == "");
  CHECK(printed({"summaries"}) == "cost");
  CHECK(printed({"verbose"}) == "detailplain");
  CHECK(logged().size() == 9);
}

TEST_CASE("Console rows are aligned and rate-limited, but show a rare tag and the last values") {
  std::ostringstream out;
  internal::Console console(out, 24h);
  for (int step = 0; step < 1000; ++step) {
    console.add("cost", 1.0 / (step + 1), step);
    console.add("rate\x1b", step, step);
    if (step == 500) console.add("test", -0.25, step);
  }
  console.print_all();
  CHECK(out.str() ==
        "step       0  cost            1  rate\\x1b            0\n"
        "step     500  cost   0.00199601  rate\\x1b          500  test        -0.25\n"
        "step     999  cost        0.001  rate\\x1b          999\n");
}

TEST_CASE("Other kinds print as one line") {
  using internal::describe;
  CHECK(describe(internal::histogram_item("h", {0, 0, 0, 0, 7, 7, 15}, 15)) ==
        "         0 █▁▁▁▁▁▁▅▁▁▁▁▁▁▃ 15         7 values");
  CHECK(describe(internal::image_item("i", Tensor(uint8, {5, 2, 4, 3}), 3)) == "3 images of 4x2");
  CHECK(describe(internal::video_item("v", Tensor(uint8, {1, 2, 2, 4, 1}), 10, 3)) == "1 video of 4x2");
  CHECK(describe(internal::audio_item("a", Tensor(float32, {1, 12, 2}), 8, 3)) == "1 clip of 1.5 s, 2 channels, 8 Hz");
  CHECK(describe(internal::text_item("t", "a<b\n\x1b", false)) == "\"a<b\\n\\x1b\"");
  CHECK(describe(internal::pr_curve_item("p", {1, 0}, {0.9f, 0.1f}, 11)) == "PR curve, average precision 1");
}

}  // namespace
}  // namespace engine::test
