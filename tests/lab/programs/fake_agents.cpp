// tsync-fake-agents FOLDER NAME...: runs a FakeAgent of each name, and prints how many events each sent.

#include <cstdio>
#include <deque>

#include "tests/support/fake_agent.h"

int main(int argc, char** argv) {
  tsync::EventLoop loop;
  int alive = argc - 2;
  std::deque<tsync::FakeAgent> agents;
  for (int i = 2; i < argc; ++i) {
    agents.emplace_back(loop, argv[1], argv[i], [&, name = argv[i]](std::uint64_t events) {
      std::printf("%s %lu\n", name, events);
      if (--alive == 0) loop.stop();
    });
  }
  loop.run();
}
