#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tsync {

// An owned descriptor, with the name that its errors carry.
class File {
 public:
  File() = default;
  File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}
  File(File&& other) noexcept { *this = std::move(other); }
  File& operator=(File&& other) noexcept;
  ~File();

  static File open(const std::string& path, int flags, unsigned mode = 0600);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }
  int release() { return std::exchange(descriptor_, -1); }
  const std::string& name() const { return name_; }
  File duplicate() const;
  std::uint64_t size() const;

  // Short only at the end of the file.
  std::size_t read_at(std::uint64_t offset, char* into, std::size_t size) const;
  std::string read_at(std::uint64_t offset, std::size_t size) const;
  void write(std::string_view bytes) const;
  void write_at(std::uint64_t offset, std::string_view bytes) const;

 private:
  int descriptor_ = -1;
  std::string name_;
};

const File& standard_output();

// For /proc and /sys, where a file may be missing or vanish.
std::optional<std::string> read_file(const std::string& path);

// Sorted names; none if the folder cannot be read.
std::vector<std::string> list_folder(const std::string& path);

std::string base_name(const std::string& path);

}  // namespace tsync
