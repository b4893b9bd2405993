// Staging of uploads and downloads.
#include "cuda/backend/transfers.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "cuda/backend/stream.h"

namespace engine::internal::gpu {
namespace {

// A large copy goes in pieces, so that the GPU takes one while the host stages the next.
constexpr size_t kPiece = size_t{1} << 20, kMostPinned = size_t{128} << 20, kAlignment = 64;

}  // namespace

Transfers::~Transfers() {
  if (pinned_ != nullptr) driver_.release(pinned_, /*pinned=*/true);
}

void Transfers::upload(void* to, const void* from, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kPiece) {
    const size_t piece = std::min(kPiece, bytes - done);
    std::byte* staged = take(piece, bytes);
    std::memcpy(staged, static_cast<const std::byte*>(from) + done, piece);
    check(driver_.copy(static_cast<std::byte*>(to) + done, staged, piece, Driver::Direction::to_device));
  }
}

void Transfers::download(void* to, const void* from, size_t bytes) {
  for (size_t done = 0; done < bytes; done += kPiece) {
    const size_t piece = std::min(kPiece, bytes - done);
    std::byte* staged = take(piece, bytes);
    check(driver_.copy(staged, static_cast<const std::byte*>(from) + done, piece, Driver::Direction::to_host));
    downloads_.push_back({static_cast<std::byte*>(to) + done, staged, piece});
  }
}

void Transfers::wait() {
  const Status status = driver_.wait();
  if (status.code == Status::Code::ok) {
    for (const auto& [to, staged, bytes] : downloads_) std::memcpy(to, staged, bytes);
  }
  downloads_.clear();
  used_ = 0;
  check(status);
}

// Room for several of the largest copy lets a few steps be queued before one has to wait.
std::byte* Transfers::take(size_t bytes, size_t whole_copy) {
  const size_t wanted = std::clamp(std::bit_ceil(4 * whole_copy), kPiece, kMostPinned);
  if (used_ + bytes > capacity_ || wanted > capacity_) wait();
  if (wanted > capacity_) {
    void* larger = nullptr;
    check(driver_.allocate(wanted, /*pinned=*/true, &larger));
    if (pinned_ != nullptr) driver_.release(pinned_, /*pinned=*/true);
    pinned_ = static_cast<std::byte*>(larger);
    capacity_ = wanted;
  }
  std::byte* taken = pinned_ + used_;
  used_ += (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return taken;
}

}  // namespace engine::internal::gpu
