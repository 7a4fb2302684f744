#include "common/base/folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>

#include "common/base/error.h"
#include "common/base/text.h"

namespace tsync {

void give_to_caller(const File& file) {
  const auto number = [](const char* name) {
    const char* text = getenv(name);
    return parse_integer<unsigned>(text != nullptr ? text : "");
  };
  const auto user = number("SUDO_UID");
  const auto group = number("SUDO_GID");
  if (geteuid() != 0 || !user || !group) return;
  // Some file systems have no owners; the file is no less usable for that.
  [[maybe_unused]] const int ignored = fchown(file.descriptor(), *user, *group);
}

Folder::Folder(File handle, bool is_new) : handle_(std::move(handle)), is_new_(is_new) {
  if (flock(handle_.descriptor(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    fail("another tsync process is writing to {}; wait for it, or choose another folder", path());
  }
}

Folder Folder::create(const std::string& path, bool reuse) {
  if (mkdir(path.c_str(), 0700) == 0) {
    Folder folder(File::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW), true);
    give_to_caller(folder.handle_);
    return folder;
  }
  if (errno != EEXIST) fail("cannot create the folder {}: {}; choose another with -o", path, errno_text());
  if (!reuse)
    fail("{} exists already; choose another folder with -o, or replace the recording in it with --force", path);
  return open(path);
}

Folder Folder::open(const std::string& path) { return {File::open(path, O_RDONLY | O_DIRECTORY), false}; }

std::vector<std::string> Folder::names() const {
  return list_folder(fmt::format("/proc/self/fd/{}", handle_.descriptor()));
}

Folder Folder::create_folder(const std::string& name) const {
  const int parent = handle_.descriptor();
  const int flags = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
  File made(mkdirat(parent, name.c_str(), 0700) == 0 ? openat(parent, name.c_str(), flags) : -1,
            path() + "/" + name);
  if (!made) fail("cannot create the folder {}: {}", made.name(), errno_text());
  give_to_caller(made);
  return {std::move(made), true};
}

File Folder::create_file(const std::string& name) const {
  remove(name);
  File file(openat(handle_.descriptor(), name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600),
            path() + "/" + name);
  if (!file) fail("cannot create {}: {}", file.name(), errno_text());
  give_to_caller(file);
  return file;
}

File Folder::open_file(const std::string& name, bool to_write) const {
  const int flags = (to_write ? O_RDWR : O_RDONLY) | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
  File file(openat(handle_.descriptor(), name.c_str(), flags), path() + "/" + name);
  if (!file) fail("cannot open {}: {}", file.name(), errno_text());
  return file;
}

void Folder::rename(const std::string& from, const std::string& to) const {
  if (renameat(handle_.descriptor(), from.c_str(), handle_.descriptor(), to.c_str()) != 0) {
    fail("cannot rename {}/{} to {}: {}", path(), from, to, errno_text());
  }
}

void Folder::remove(const std::string& name) const { unlinkat(handle_.descriptor(), name.c_str(), 0); }

void Folder::remove_if_new() const {
  if (is_new_) rmdir(path().c_str());
}

}  // namespace tsync
