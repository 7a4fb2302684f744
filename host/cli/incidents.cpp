#include <unistd.h>

#include "common/base/error.h"
#include "host/cli/commands.h"
#include "host/cli/json.h"
#include "host/cli/table.h"
#include "host/timeline/time_text.h"
#include "host/watch/store.h"

namespace tsync {

int incidents_command(const std::string& folder, const std::string& guest, bool as_json) {
  if (access((folder + "/.").c_str(), R_OK) != 0)
    fail(
        "cannot read {}: {}; {}", folder, errno_text(),
        errno == EACCES ? "run it as root, with sudo" : "name the folder that 'tsync-host watch -o' was given");
  std::vector<Incident> incidents = list_incidents(folder);
  std::erase_if(incidents, [&](const Incident& each) { return !guest.empty() && each.vm != guest; });

  Json json = {{"incidents", Json::array()}};
  Table table({"WHEN", "VM", ">LOST", "CAUSE", "CULPRIT", "FOLDER"});
  for (const Incident& each : incidents) {
    json["incidents"].push_back(Json::parse(each.json_line()));
    table.add({format_wall_clock(each.wall_ns, 3), each.vm, format_duration(each.lost_ns), each.cause,
               each.culprit.empty() ? "-" : each.culprit, base_name(each.folder)});
  }
  if (as_json) {
    print_json(json);
  } else if (incidents.empty()) {
    print_line(fmt::format("{} holds no incident{}.", folder, guest.empty() ? "" : " of " + guest));
  } else {
    table.print();
    print_line();
    print_line("Latest: " + incidents.back().text);
    print_line(fmt::format("Next: tsync-host why {} --guest {}", shell_word(incidents.back().folder),
                           shell_word(incidents.back().vm)));
  }
  return kDone;
}

}  // namespace tsync
