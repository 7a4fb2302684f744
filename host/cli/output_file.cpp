#include "host/cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/error.h"
#include "common/base/folder.h"
#include "common/base/text.h"

namespace tsync {
namespace {

// The entry of /proc/PID/fd that the path leads to, if it does. Replacing the file behind it would
// destroy what the shell meant to append to.
std::filesystem::path descriptor_link(std::filesystem::path path) {
  constexpr int kMostLinks = 40;
  std::error_code error;
  for (int i = 0; i < kMostLinks && std::filesystem::is_symlink(path, error); ++i) {
    const auto folder = std::filesystem::canonical(std::filesystem::absolute(path).parent_path());
    if (glob_matches("/proc/*/fd", folder)) return folder / path.filename();
    path = folder / std::filesystem::read_symlink(path);
  }
  return {};
}

}  // namespace

OutputFile::OutputFile(const std::string& path) {
  const std::filesystem::path link = descriptor_link(path == "-" ? "" : path);
  const bool is_own = link.string().starts_with(fmt::format("/proc/{}/", getpid()));
  struct stat status {};
  if (path == "-" || is_own) {
    const int number = is_own ? std::stoi(link.filename()) : STDOUT_FILENO;
    is_standard_output_ = number == STDOUT_FILENO;
    file_ = File(fcntl(number, F_DUPFD_CLOEXEC, 0), is_own ? path : "standard output");
  } else if (!link.empty()) {
    file_ = File::open(path, O_WRONLY | O_APPEND);
  } else if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    file_ = File::open(path, O_WRONLY);
  } else {
    path_ = std::filesystem::weakly_canonical(path);
    if (path_.extension() == ".dat" || path_.filename() == "tsync.json")
      fail<UsageError>("{} is named like a part of a recording; choose another name with -o", path);
    draft_ = path_.string() + ".XXXXXX";
    file_ = File(mkostemp(draft_.data(), O_CLOEXEC), path);
    if (file_) give_to_caller(file_);
  }
  if (!file_) fail("cannot create {}: {}; choose another place with -o", path, errno_text());
}

OutputFile::~OutputFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void OutputFile::keep() {
  // Some file systems tell of a full disk only now.
  if (!draft_.empty() && (fdatasync(file_.descriptor()) != 0 || rename(draft_.c_str(), path_.c_str()) != 0))
    fail("cannot write {}: {}", file_.name(), errno_text());
  draft_.clear();
}

}  // namespace tsync
