// The C interface, from C. Usage: c_api_test MODELS [LOG_FOLDER]; without a folder, it logs to Bazel's.
#include <engine/c_api.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define CHECK_OK(call) CHECK((call) == ENGINE_OK)
#define CHECK_FAILS(call, status, part) CHECK((call) == (status) && strstr(engine_last_error(), part) != NULL)
#define LIST(...) ((const char* const[]){__VA_ARGS__, NULL})

static void check(int holds, const char* text, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, text, engine_last_error());
  exit(1);
}

static const char* models;

// The text is valid until the next call.
static const char* path_of(const char* model) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", models, model);
  return path;
}

// The call keeps its model alive.
static engine_call* call_on(const char* path, const char* const* options) {
  engine_model* model = NULL;
  engine_call* call = NULL;
  CHECK_OK(engine_model_load(path, options, &model));
  CHECK_OK(engine_call_new(model, &call));
  engine_model_free(model);
  return call;
}

static void* predict_repeatedly(void* model) {
  engine_call* call = NULL;
  CHECK(*engine_last_error() == '\0');
  CHECK_OK(engine_call_new(model, &call));
  for (int round = 0; round < 50; ++round) {
    float row[] = {(float)round, 0, 1};
    engine_tensor out;
    CHECK_OK(engine_call_feed(call, "in", &(engine_tensor){ENGINE_FLOAT32, 2, (int64_t[]){1, 3}, row, sizeof row}));
    row[2] = -1;
    CHECK_OK(engine_call_run(call, LIST("out"), NULL));
    CHECK_OK(engine_call_fetch(call, "out", &out));
    CHECK(out.dtype == ENGINE_FLOAT32 && out.rank == 2 && out.shape[0] == 1 && out.shape[1] == 2 && out.byte_size == 8);
    CHECK(((const float*)out.data)[1] == (float)(2 * round + 206));
  }
  engine_call_free(call);
  return NULL;
}

static void threads_share_a_model_but_not_errors(void) {
  engine_model* model = NULL;
  pthread_t threads[4];
  CHECK_FAILS(engine_model_load(path_of("missing.pb"), NULL, &model), ENGINE_NOT_FOUND, "missing.pb");
  CHECK_OK(engine_model_load(path_of("version_1"), LIST("tag", "serve", "threads", "1"), &model));
  for (int i = 0; i < 4; ++i) pthread_create(&threads[i], NULL, predict_repeatedly, model);
  for (int i = 0; i < 4; ++i) pthread_join(threads[i], NULL);
  engine_model_free(model);
}

static void strings_go_in_and_come_out(void) {
  engine_call* call = call_on(path_of("module"), NULL);
  const engine_string words[] = {{"two", 3}, {"a\0b", 3}, {NULL, 0}};
  engine_tensor ids, echo;
  CHECK_OK(engine_call_feed(call, "words", &(engine_tensor){ENGINE_STRING, 1, (int64_t[]){3}, words, sizeof words}));
  CHECK_OK(engine_call_run(call, LIST("ids", "words"), NULL));
  CHECK_OK(engine_call_fetch(call, "ids", &ids));
  CHECK_OK(engine_call_fetch(call, "words", &echo));
  CHECK(ids.dtype == ENGINE_INT32 && memcmp(ids.data, (int32_t[]){2, 0, 0}, ids.byte_size) == 0);
  const engine_string* same = echo.data;
  CHECK(echo.byte_size == sizeof words && same[1].size == 3 && memcmp(same[1].data, "a\0b", 3) == 0);
  engine_call_free(call);
}

static void targets_change_variables(void) {
  engine_call* call = call_on(path_of("module"), LIST("signature", "count"));
  engine_tensor calls;
  for (int i = 0; i < 2; ++i) CHECK_OK(engine_call_run(call, NULL, LIST("calls")));
  CHECK_OK(engine_call_run(call, LIST("calls"), NULL));
  CHECK_OK(engine_call_fetch(call, "calls", &calls));
  CHECK(calls.rank == 0 && *(const int32_t*)calls.data == 8);
  engine_call_free(call);
}

static void mistakes_are_named_and_leave_the_call_usable(void) {
  char checkpoint[4096];
  snprintf(checkpoint, sizeof checkpoint, "%s", path_of("checkpoint"));
  engine_call* call = call_on(path_of("checkpoint/model.ckpt-7.meta"), LIST("checkpoint", checkpoint));
  const float x[] = {1, 10};
  const int64_t two[] = {2}, huge[] = {INT64_MAX / 2 + 3};
  const engine_tensor good = {ENGINE_FLOAT32, 1, two, x, sizeof x};
  const struct {
    engine_tensor tensor;
    const char* message;
  } bad[] = {
      {{20, 1, two, x, 8}, "20 is not an engine_dtype"},     {{ENGINE_FLOAT32, -1, two, x, 8}, "not -1"},
      {{ENGINE_FLOAT32, 1, NULL, x, 8}, "'shape' is NULL"},  {{ENGINE_FLOAT32, 1, (int64_t[]){-1}, x, 8}, "negative"},
      {{ENGINE_FLOAT32, 1, two, NULL, 8}, "'data' is NULL"}, {{ENGINE_FLOAT32, 1, two, x, 2}, "byte_size is 2"},
      {{ENGINE_FLOAT32, 1, huge, x, 8}, "byte_size is 8"},
  };
  engine_tensor y;
  for (size_t i = 0; i < sizeof bad / sizeof *bad; ++i) {
    CHECK_FAILS(engine_call_feed(call, "x", &bad[i].tensor), ENGINE_INVALID_ARGUMENT, bad[i].message);
  }
  CHECK_FAILS(engine_call_feed(call, "z", &good), ENGINE_NOT_FOUND, "'z'");
  CHECK_FAILS(engine_call_run(NULL, NULL, NULL), ENGINE_INVALID_ARGUMENT, "'call' is NULL");

  CHECK_OK(engine_call_feed(call, "x:0", &(engine_tensor){ENGINE_FLOAT32, 0, NULL, x, 4}));
  CHECK_FAILS(engine_call_run(call, LIST("y"), NULL), ENGINE_INVALID_ARGUMENT, "[2]");
  CHECK_OK(engine_call_feed(call, "x", &good));
  CHECK_OK(engine_call_run(call, LIST("y"), NULL));
  CHECK_OK(engine_call_fetch(call, "y", &y));
  CHECK(memcmp(y.data, (float[]){3, 31}, 8) == 0);
  CHECK_FAILS(engine_call_fetch(call, "x", &y), ENGINE_NOT_FOUND, "did not fetch 'x'");

  CHECK_OK(engine_call_feed(call, "x", NULL));
  CHECK_FAILS(engine_call_run(call, LIST("y"), NULL), ENGINE_INVALID_ARGUMENT, "'x'");
  CHECK_FAILS(engine_call_fetch(call, "y", &y), ENGINE_NOT_FOUND, "did not fetch 'y'");
  engine_call_free(call);

  engine_model* model = NULL;
  CHECK_FAILS(engine_model_load(path_of("keras"), LIST("colour", "red"), &model), ENGINE_INVALID_ARGUMENT, "'colour'");
  CHECK_FAILS(engine_model_load(path_of("keras"), LIST("threads"), &model), ENGINE_INVALID_ARGUMENT, "no value");
  CHECK_FAILS(engine_model_load(path_of("keras"), LIST("threads", "2x"), &model), ENGINE_INVALID_ARGUMENT, "'2x'");
  CHECK(model == NULL);
}

static void a_late_cancel_does_nothing_and_runs_time_out(void) {
  engine_call* call = call_on(path_of("module"), LIST("signature", "count", "timeout", "1000"));
  CHECK_OK(engine_call_run(call, NULL, LIST("calls")));
  engine_call_cancel(call);
  CHECK_OK(engine_call_run(call, NULL, LIST("calls")));
  engine_call_free(call);

  engine_model* model = NULL;
  CHECK_FAILS(engine_model_load(path_of("keras"), LIST("timeout", "0"), &model), ENGINE_DEADLINE_EXCEEDED, "timeout");
}

static void scalars_are_logged(const char* folder) {
  engine_writer* writer = NULL;
  CHECK_FAILS(engine_writer_open("/dev/null/log", &writer), ENGINE_UNAVAILABLE, "/dev/null/log");
  CHECK_OK(engine_writer_close(writer));
  CHECK_OK(engine_writer_open(folder, &writer));
  CHECK_OK(engine_writer_scalar(writer, "loss", 0.5, 1));
  CHECK_OK(engine_writer_flush(writer));
  CHECK_OK(engine_writer_scalar(writer, "loss", 0.25, 2));
  CHECK_OK(engine_writer_close(writer));
}

int main(int argc, char** argv) {
  CHECK(argc > 1 && strcmp(engine_version(), ENGINE_VERSION) == 0);
  models = argv[1];
  threads_share_a_model_but_not_errors();
  strings_go_in_and_come_out();
  targets_change_variables();
  mistakes_are_named_and_leave_the_call_usable();
  a_late_cancel_does_nothing_and_runs_time_out();
  scalars_are_logged(argc > 2 ? argv[2] : getenv("TEST_TMPDIR"));
  return 0;
}
