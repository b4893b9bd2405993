// Checkpoints: saving the whole state of training, and resuming from it. See docs/training.md.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/checkpointable.h"
#include "engine/session.h"
#include "engine/variables.h"

namespace engine::internal {
class SavedFiles;
}  // namespace engine::internal

namespace engine::train {

/// The options of `Saver`.
struct SaverOptions {
  /// By default, all that the graph or eager mode has at the time of each call, optimizer slots and the global step
  /// included. With a list, a checkpoint may hold more than is restored.
  std::optional<std::vector<Variable>> variables = {};
  /// Other state by name, as in `{{"batches", iterator}}`. The objects must outlive the Saver.
  std::map<std::string, std::reference_wrapper<Checkpointable>> objects = {};
  /// How many of the checkpoints that this Saver and its copies write stay in each folder; 0 keeps them all. No other
  /// file is ever deleted.
  int max_to_keep = 5;
};

/// Saves and restores variables, the positions of random streams, and the objects that it is given.
class Saver {
 public:
  explicit Saver(SaverOptions options = {});

  /// Adds a checkpoint to `folder`, which is made if need be, and returns its path. It is on the disk when this
  /// returns, and only then does the Saver delete its oldest. After a failure or a crash, the folder is as it was.
  std::string save(const Session& session, const std::string& folder) const;
  /// Restores the checkpoint at `path`, or the latest in that folder. The variables need not be initialized. If the
  /// file is missing or damaged, or is of another model, this fails and changes nothing.
  void restore(const Session& session, const std::string& path) const;

  /// The same for eager mode. The trainable variables must exist; optimizer slots get their values when they are made.
  std::string save(const std::string& folder) const;
  void restore(const std::string& path) const;

 private:
  SaverOptions options_;
  std::shared_ptr<internal::SavedFiles> files_;
};

/// The path of the checkpoint that was saved last in `folder`; nothing if there is none, or no such folder.
std::optional<std::string> latest_checkpoint(const std::string& folder);

}  // namespace engine::train
