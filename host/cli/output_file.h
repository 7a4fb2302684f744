#pragma once

#include <filesystem>
#include <string>

#include "common/base/file.h"

namespace tsync {

// What -o names. A file appears under its name only once it is whole. A device, a pipe, and a
// descriptor that the caller has opened, such as /dev/stdout, are written to as they stand.
class OutputFile {
 public:
  explicit OutputFile(const std::string& path);
  OutputFile(const OutputFile&) = delete;
  ~OutputFile();

  const File& file() const { return file_; }
  bool is_standard_output() const { return is_standard_output_; }
  void keep();

 private:
  std::filesystem::path path_;
  std::string draft_;
  File file_;
  bool is_standard_output_ = false;
};

}  // namespace tsync
