// `engine devices`: what sessions can run on.
#include <iostream>

#include "cli/commands.h"
#include "cli/table.h"
#include "cuda/backend/devices.h"
#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/session.h"

namespace engine::cli {

using namespace internal;

void list_devices() {
  Rows rows = {{"DEVICE", "DETAILS"}, {gpu::DeviceName().text(), list_instruction_sets().back()}};
  std::string why_no_gpu;
  try {
    int ordinal = 0;
    for (const gpu::DeviceInfo& info : gpu::list_gpus()) {
      rows.push_back(
          {gpu::DeviceName{true, ordinal++}.text(), text("{}, {} multiprocessors, {} MiB", std::string_view(info.name),
                                                         info.multiprocessors, info.memory_bytes >> 20)});
    }
  } catch (const Error& error) {
    why_no_gpu = error.cause();
  }
  print_table(rows);
  if (!why_no_gpu.empty()) std::cout << "No GPU: " << printable(why_no_gpu) << '\n';
}

}  // namespace engine::cli
