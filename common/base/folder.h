#pragma once

#include <string>
#include <vector>

#include "common/base/file.h"

namespace tsync {

// A folder for private output. It is held open and links in it are never followed, so that root can
// write into one that another user controls. Under sudo, what it creates belongs to the calling user.
class Folder {
 public:
  // Throws if the path exists, unless `reuse`. Both throw if another process holds the folder.
  static Folder create(const std::string& path, bool reuse);
  static Folder open(const std::string& path);

  const std::string& path() const { return handle_.name(); }
  const File& handle() const { return handle_; }
  std::vector<std::string> names() const;
  Folder create_folder(const std::string& name) const;
  File create_file(const std::string& name) const;  // replaces a file of that name
  File open_file(const std::string& name, bool to_write = false) const;
  void rename(const std::string& from, const std::string& to) const;
  void remove(const std::string& name) const;
  // Removes the folder, if create() made it and it is empty.
  void remove_if_new() const;

 private:
  Folder(File handle, bool is_new);

  File handle_;
  bool is_new_;
};

// Under sudo, gives the file to the user who called it.
void give_to_caller(const File& file);

}  // namespace tsync
