// Logs scalars and prints the seconds that it took, the last flush included. Usage: log_scalars FOLDER COUNT TAGS
#include <engine/summary.h>

#include <chrono>
#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  const int64_t count = std::stoll(argv[2]);
  std::vector<std::string> tags(std::stoi(argv[3]));
  for (size_t i = 0; i < tags.size(); ++i) tags[i] = "train/loss_" + std::to_string(i);

  const engine::summary::Writer log(argv[1]);
  const auto start = std::chrono::steady_clock::now();
  for (int64_t step = 0; step < count / std::ssize(tags); ++step) {
    for (const std::string& tag : tags) log.scalar(tag, 1.0 / static_cast<double>(step + 1), step);
  }
  log.flush();
  std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';
}
