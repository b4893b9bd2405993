// The storage of one variable.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "engine/core/object.h"

namespace engine::internal {

class Timeline;

// A variable's elements in the memory of a GPU, at an address that never changes.
class DeviceCopy {
 public:
  virtual ~DeviceCopy() = default;
  virtual void* data() const = 0;
  virtual void upload(const Tensor& value) = 0;
  virtual Tensor download() const = 0;
};

// Readers share the buffer, and a writer replaces it unless it has it alone. So a read is a snapshot, whatever happens
// later in this run or in another, and costs no copy.
class VariableState : public Object {
 public:
  static constexpr std::string_view kKind = "a variable";

  VariableState(std::string name, DType dtype, const Shape& shape, std::shared_ptr<Timeline> timeline)
      : name_(std::move(name)), dtype_(dtype), shape_(shape), timeline_(std::move(timeline)) {}
  ~VariableState() override;

  const std::string& name() const { return name_; }
  DType dtype() const { return dtype_; }
  // As declared. Every value fits it.
  const Shape& shape() const { return shape_; }

  bool is_initialized() const;
  // As of the moment that the thread's run sees. Fails, naming the variable, if it has no value yet.
  Tensor read() const;
  // Copies `value`. Fails if it does not fit the declared type and shape.
  void assign(const Tensor& value);
  // The same without a copy, so it cannot run out of memory. `value` must own its elements.
  void adopt(Tensor value);
  void require_fit(const Tensor& value) const;

  // A number that every write changes, if `elements`, those of a read, are still the variable's value.
  std::optional<uint64_t> version_of(const void* elements) const;

  // Calls `change` with the current value, which it may write to.
  template <class Change>
  void update(const Change& change) {
    const std::lock_guard guard(mutex_);
    if (!value_.has_value()) bring_to_host();
    before_write();
    make_writable(value_.shape(), /*keep_contents=*/true);
    change(value_);
  }

  // The elements, without a snapshot. Only for a caller that holds the timeline's turn, and until it next writes.
  void* borrow() {
    if (!value_.has_value()) [[unlikely]] {
      const std::lock_guard guard(mutex_);
      bring_to_host();
    }
    return value_.data();
  }

  // Made on first use. The methods above work wherever the value is.
  DeviceCopy& device_copy(const std::function<std::unique_ptr<DeviceCopy>()>& make);
  // Uploads the value if the host has changed it. Gives whether there is one, or with `required` fails if not.
  bool refresh_device_copy(bool required);
  // From now on only the device has the value. For a caller that holds the timeline's turn.
  void note_device_write();

  struct Write {
    VariableState* variable;
    bool keeps_contents;
  };

  // Holds several distinct variables of fully known shape open for writing, and gives the address of each one's
  // elements. Runs that write exclude each other, so the order of locking does not matter.
  class Writes {
   public:
    Writes(std::span<const Write> writes, void** addresses) : writes_(writes) {
      if (!writes.empty()) open(addresses);
    }
    Writes(const Writes&) = delete;
    Writes& operator=(const Writes&) = delete;
    ~Writes() { unlock(); }

   private:
    void open(void** addresses);
    void unlock() const {
      for (const Write& write : writes_) write.variable->mutex_.unlock();
    }

    std::span<const Write> writes_;
  };

 private:
  void require_initialized() const;
  void before_write();
  void bring_to_host();
  void make_writable(const Shape& shape, bool keep_contents);

  const std::string name_;
  const DType dtype_;
  const Shape shape_;
  const std::shared_ptr<Timeline> timeline_;
  mutable std::mutex mutex_;
  Tensor value_;
  uint64_t version_ = 0;
  // The buffer that was last replaced. Steps that read the old value after a write alternate between the two.
  Tensor spare_;
  std::unique_ptr<DeviceCopy> device_copy_;
  // The host buffer that the device's copy equals. Sharing it makes a write on the host replace it, which shows.
  Tensor mirrored_;
  bool written_on_device_ = false;  // The value is there whenever `value_` is unset.
};

// The key under which a Runtime keeps the variable of that name.
std::string variable_key(std::string_view name);

}  // namespace engine::internal
