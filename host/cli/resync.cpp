#include "host/sync/resync.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>

#include "common/base/folder.h"
#include "common/base/text.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"
#include "host/spool/old_recording.h"

namespace tsync {
namespace {

void refuse_own_input(const Folder& folder, const std::vector<InputFile>& inputs) {
  for (const std::string& name : folder.names()) {
    struct stat there {};
    if (stat((folder.path() + "/" + name).c_str(), &there) != 0) continue;
    for (const InputFile& input : inputs) {
      struct stat own {};
      if (fstat(input.file.descriptor(), &own) == 0 && own.st_dev == there.st_dev &&
          own.st_ino == there.st_ino) {
        fail<UsageError>("{} holds the input, which stays untouched; choose another folder with -o",
                         folder.path());
      }
    }
  }
}

// None if the files have none beside them.
File manifest_beside(const InputFile& input) {
  const std::string path = std::filesystem::path(input.file.name()).replace_filename("tsync.json");
  return {open(path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), path};
}

}  // namespace

int resync_command(const InputOptions& input, const OutputOptions& output) {
  std::vector<InputFile> inputs = open_inputs(input.paths);
  const Folder folder = Folder::create(output.path, output.force);
  refuse_own_input(folder, inputs);
  const File manifest = manifest_beside(inputs.at(0));

  // The reader cannot open files, so each input's copy is made ready under the input's name.
  std::vector<std::string> unclaimed;
  std::vector<std::string> names;
  std::vector<File> drafts;

  int status = kFailed;
  try {
    for (const auto& [file, in_folder] : inputs) {
      std::string name = base_name(file.name());
      if (!name.ends_with(".dat")) name += ".dat";
      while (contains(names, name)) name.insert(name.size() - 4, "-guest");
      unclaimed.push_back(base_name(file.name()));
      names.push_back(name);
      drafts.push_back(folder.create_file(draft_name(name)));
    }
    const File scratch = folder.create_file(draft_name("scratch"));
    folder.remove(draft_name("scratch"));
    status = with_recording(input, std::move(inputs), [&](const Recording& recording) {
      std::vector<File> outputs;
      for (const auto& file : recording.files()) {
        // Of inputs with one name, the host's comes first here, and so keeps it.
        const auto place = std::find(unclaimed.begin(), unclaimed.end(), base_name(file->path()));
        place->clear();
        outputs.push_back(drafts[static_cast<std::size_t>(place - unclaimed.begin())].duplicate());
      }
      resync(recording, manifest, outputs, scratch);
      return kDone;
    });
  } catch (const Error&) {
    for (const std::string& name : names) folder.remove(draft_name(name));
    folder.remove_if_new();
    throw;
  }
  std::vector<std::string> written;  // a stray file in the input's folder has no copy
  for (std::size_t i = 0; i < names.size(); ++i)
    drafts[i].size() > 0 ? written.push_back(names[i]) : folder.remove(draft_name(names[i]));
  replace_recording(folder, written);
  return std::max(status,
                  check_command({.paths = {folder.path()}, .tick_rate = input.tick_rate, .json = input.json}));
}

}  // namespace tsync
