// count_events '{"guests": ["vm1"], "duration": "2s"}' records; count_events DIR reads a recording.
#include <tsync/session.h>

#include <future>
#include <iostream>
#include <map>

using namespace tsync::api;

Trace record(const std::string& config) {
  std::promise<Status> over;
  const Callback on_change = [](Handle, const Status& status, void* promise) {
    if (status.state >= State::kEnded) static_cast<std::promise<Status>*>(promise)->set_value(status);
  };
  const auto [session, error] = Create(config, on_change, &over);
  const std::string message = session == kNoHandle ? error : over.get_future().get().message;
  std::optional<Trace> trace = OpenTrace(session);
  Destroy(session);
  if (!trace) throw Error(message);
  return *trace;
}

int main(int argc, char** argv) try {
  const std::string input = argc > 1 ? argv[1] : ".";
  Cursor cursor = (input.starts_with('{') ? record(input) : Trace({input})).Events();
  std::map<std::string, long> counts;
  while (const auto event = cursor.Next()) ++counts[std::string(event->machine())];
  for (const auto& [machine, count] : counts) std::cout << machine << ' ' << count << '\n';
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
