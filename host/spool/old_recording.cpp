#include "host/spool/old_recording.h"

#include <map>
#include <set>

#include "common/base/confine.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/tracedat/trace_file.h"

namespace tsync {
namespace {

// A guest's file counts under the name that its host's gives it, so that a copy under another is kept.
std::string listed_files(std::map<std::string, File>&& files, const std::vector<std::string>& wanted) {
  std::map<std::string, TraceHeader> headers;
  for (auto& [name, file] : files) {
    try {
      const TraceFile trace(std::move(file));
      headers[name] = {.trace_id = trace.header().trace_id, .guests = trace.header().guests};
    } catch (const Error&) {
      continue;  // not a trace, so not the recording's
    }
  }
  std::string listed;
  for (const auto& [host_name, host] : headers) {
    if (host.guests.empty() || (host_name != "trace.dat" && !contains(wanted, host_name))) continue;
    listed += host_name + "/";
    for (const GuestEntry& guest : host.guests) {
      for (const auto& [name, header] : headers) {
        if (header.trace_id == guest.trace_id &&
            (name == "trace-" + guest.name + ".dat" || contains(wanted, name)))
          listed += name + "/";
      }
    }
  }
  return listed;
}

std::set<std::string> old_files(const Folder& folder, const std::vector<std::string>& wanted) {
  std::map<std::string, File> files;
  Question question;
  for (const std::string& name : folder.names()) {
    if (!glob_matches("trace*.dat", name) && !contains(wanted, name)) continue;
    try {
      question.descriptors.push_back((files[name] = folder.open_file(name)).descriptor());
    } catch (const Error&) {
      continue;  // a link, which is someone's own
    }
  }
  std::set<std::string> old = {"trace.dat", "tsync.json"};
  if (files.empty()) return old;
  const std::string listed = ask_confined([&] { return listed_files(std::move(files), wanted); }, question);
  for (const std::string_view name : split(listed, "/")) {
    if (files.contains(std::string(name))) old.emplace(name);
  }
  return old;
}

}  // namespace

std::string draft_name(const std::string& name) { return "." + name + ".part"; }

void replace_recording(const Folder& folder, const std::vector<std::string>& names) {
  const std::set<std::string> old = old_files(folder, names);
  const std::vector<std::string> present = folder.names();
  for (const std::string& name : names) {
    if (contains(present, name) && !old.contains(name)) {
      std::string aside = name + ".kept";
      for (int copy = 2; contains(present, aside); ++copy) aside = fmt::format("{}.kept-{}", name, copy);
      folder.rename(name, aside);
      log::warn(
          fmt::format("{}/{} was no part of the old recording, so it is now {}", folder.path(), name, aside));
    }
    folder.rename(draft_name(name), name);
  }
  for (const std::string& name : old) {
    if (!contains(names, name)) folder.remove(name);
  }
}

}  // namespace tsync
