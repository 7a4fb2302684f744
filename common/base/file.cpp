#include "common/base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "common/base/error.h"

namespace tsync {
namespace {

template <class Write>
void write_fully(const std::string& name, std::string_view bytes, Write write) {
  for (std::size_t done = 0; done < bytes.size();) {
    const ssize_t count = write(done);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0 && errno == EPIPE) fail<ClosedPipe>("cannot write {}: its reader has gone", name);
    if (count < 0) fail("cannot write {}: {}{}", name, errno_text(), errno == EFBIG ? "; raise ulimit -f" : "");
    done += static_cast<std::size_t>(count);
  }
}

// A file that cannot be opened for this reason must not pass for one that is not there.
void require_descriptors(int error, const std::string& path) {
  if (error == EMFILE) fail("cannot open {}: this process has too many files open; raise ulimit -n", path);
  if (error == ENFILE) fail("cannot open {}: the system has too many files open; raise fs.file-max", path);
}

}  // namespace

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const std::string& path, int flags, unsigned mode) {
  const int descriptor = ::open(path.c_str(), flags | O_CLOEXEC, mode);
  if (descriptor < 0) require_descriptors(errno, path);
  if (descriptor < 0) fail("cannot open {}: {}", path, errno_text());
  return {descriptor, path};
}

File File::duplicate() const {
  const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  if (copy < 0) require_descriptors(errno, name_);
  if (copy < 0) fail("cannot open {} again: {}", name_, errno_text());
  return {copy, name_};
}

std::uint64_t File::size() const {
  struct stat status {};
  if (fstat(descriptor_, &status) != 0) fail("cannot examine {}: {}", name_, errno_text());
  return static_cast<std::uint64_t>(status.st_size);
}

std::size_t File::read_at(std::uint64_t offset, char* into, std::size_t size) const {
  if (offset > INT64_MAX / 2) return 0;
  std::size_t done = 0;
  while (done < size) {
    const ssize_t count = pread(descriptor_, into + done, size - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail("cannot read {}: {}", name_, errno_text());
    if (count == 0) break;
    done += static_cast<std::size_t>(count);
  }
  return done;
}

std::string File::read_at(std::uint64_t offset, std::size_t size) const {
  std::string bytes(size, '\0');
  bytes.resize(read_at(offset, bytes.data(), size));
  return bytes;
}

void File::write(std::string_view bytes) const {
  write_fully(name_, bytes,
              [&](std::size_t done) { return ::write(descriptor_, bytes.data() + done, bytes.size() - done); });
}

void File::write_at(std::uint64_t offset, std::string_view bytes) const {
  write_fully(name_, bytes, [&](std::size_t done) {
    return pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(offset + done));
  });
}

const File& standard_output() {
  static const File output(STDOUT_FILENO, "standard output");
  return output;
}

std::optional<std::string> read_file(const std::string& path) {
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (!file) require_descriptors(errno, path);
  if (!file) return std::nullopt;
  std::string text;
  std::array<char, 16384> buffer;
  for (;;) {
    const ssize_t count = read(file.descriptor(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return std::nullopt;
    if (count == 0) return text;
    text.append(buffer.data(), static_cast<std::size_t>(count));
  }
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator at(path, error), end; !error && at != end; at.increment(error)) {
    names.push_back(at->path().filename());
  }
  require_descriptors(error.value(), path);
  std::sort(names.begin(), names.end());
  return names;
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

}  // namespace tsync
