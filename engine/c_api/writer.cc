// The C interface to summary::Writer.
#include "engine/c_api/status.h"
#include "engine/summary.h"

using engine::internal::given;
using engine::internal::with_status;

struct engine_writer {  // NOLINT(readability-identifier-naming)
  engine::summary::Writer log;
};

engine_status engine_writer_open(const char* folder, engine_writer** writer) {
  return with_status([&] {
    *given(writer, "writer") = nullptr;
    *writer = new engine_writer{engine::summary::Writer(given(folder, "folder"))};
  });
}

engine_status engine_writer_scalar(engine_writer* writer, const char* tag, double value, int64_t step) {
  return with_status([&] { given(writer, "writer")->log.scalar(given(tag, "tag"), value, step); });
}

engine_status engine_writer_flush(engine_writer* writer) {
  return with_status([&] { given(writer, "writer")->log.flush(); });
}

engine_status engine_writer_close(engine_writer* writer) {
  const std::unique_ptr<engine_writer> owned(writer);
  return owned ? with_status([&] { owned->log.close(); }) : ENGINE_OK;
}
