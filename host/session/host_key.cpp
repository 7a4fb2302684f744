#include "host/session/host_key.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "common/base/error.h"
#include "common/base/file.h"

namespace tsync {
namespace {

// Of two that make one at once, the first to finish wins, and both use that.
void make_key(const std::filesystem::path& path) {
  mkdir(path.parent_path().c_str(), 0700);
  std::string draft = path.string() + ".XXXXXX";
  const File file(mkostemp(draft.data(), O_CLOEXEC), path);
  if (!file)
    fail("cannot make this host's key, {}: {}; run it as root, with sudo", path.string(), errno_text());
  const std::shared_ptr<void> removal(nullptr, [&](void*) { unlink(draft.c_str()); });
  file.write(wire::HostKey::new_seed());
  if (fsync(file.descriptor()) != 0 || (link(draft.c_str(), path.c_str()) != 0 && errno != EEXIST))
    fail("cannot make this host's key, {}: {}", path.string(), errno_text());
}

}  // namespace

wire::HostKey load_host_key() {
  const char* named = secure_getenv("TSYNC_HOST_KEY_FILE");
  const std::string path = named != nullptr && *named != '\0' ? named : "/etc/tsync/host.key";
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 && errno == ENOENT) make_key(path);
  const File file(open(path.c_str(), O_RDONLY | O_CLOEXEC), path);
  if (!file || fstat(file.descriptor(), &status) != 0)
    fail("cannot read this host's key, {}: {}; run it as root, with sudo", path, errno_text());
  if ((status.st_mode & 077) != 0)
    fail("other users can reach this host's key; run 'chmod 600 {0}' or, if one may have read it, 'rm {0}'",
         path);
  try {
    return wire::HostKey(file.read_at(0, wire::HostKey::kSeedSize + 1));
  } catch (const Error&) {
    fail("{} is not a key; restore it, or remove it and give every guest the new one", path);
  }
}

std::string trust_command(const wire::PublicKey& key) {
  return "sudo tsync-guest --add-host-key " + key.text();
}

}  // namespace tsync
