#include <gtest/gtest.h>
#include <tsync/session.h>

#include "common/base/error.h"
#include "host/session/settings.h"
#include "host/session/vm_choice.h"

namespace tsync {
namespace {

SessionConfig config_of(std::string_view json) {
  ConfigDraft draft;
  apply_json(json, draft);
  return draft.config;
}

TEST(Config, EachMachineGetsItsOwnSettings) {
  const SessionConfig config = config_of(R"({"duration": 1.5, "host": {"events": "block"}, "guests": [7,
      {"name": "db", "buffer_size": "2M", "events": [{"name": "sched_switch", "filter": "next_pid > 1"}]}]})");
  EXPECT_EQ(config.duration_ns, 1500 * kNsPerMs);
  EXPECT_EQ(config.host.events.at(0).pattern, "block");
  EXPECT_EQ(config.guests.at(0).address, "7");
  EXPECT_TRUE(config.guests.at(0).spec.events.empty());
  EXPECT_EQ(config.guests.at(1).spec.buffer_kb, 2048);
  EXPECT_EQ(config.guests.at(1).spec.events.at(0).filter, "next_pid > 1");
}

TEST(Config, TakesWhatEditorsAndPeopleAdd) {
  const SessionConfig config =
      config_of("\xef\xbb\xbf{\r\n // why\r\n \"Max-Size\": \" 5M \", \"clock\": null}\r\n");
  EXPECT_EQ(config.max_bytes, 5 << 20);
}

// None of these gets as far as a session, so nothing here touches tracefs or vsock.
TEST(Config, AMalformedOneGivesAReasonAndNoHandle) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "not JSON"},
      {"[]", "must be an object"},
      {"{}", "names no VM"},
      {R"({"guest": "a"})", "unknown key 'guest'; the keys here are"},
      {R"({"events": "sched"})", "'events' belongs under"},
      {R"({"force": "yes"})", "force: it takes true or false"},
      {R"({"port": 1, "Port": 2})", "twice"},
      {R"({"host": {"cpu_mask": 10}})", "host: cpu_mask: it takes text in quotes"},
      {R"({"duration": "soon"})", "duration: "},
      {std::string(100, '['), "nests deeper"},
      {std::string(kLongestConfig + 1, ' '), "longer than"},
      {std::string("{\0}\0", 4), "UTF-16"}};
  for (const auto& [json, reason] : cases) {
    const api::Created created = api::Create(json);
    EXPECT_EQ(created.handle, api::kNoHandle);
    EXPECT_NE(created.error.find(reason), std::string::npos) << created.error;
  }
}

TEST(Config, AllVmsNeedNoNames) {
  EXPECT_FALSE(config_of(R"({"all": true})").takes_no_vm());
  EXPECT_TRUE(config_of(R"({"all": false})").takes_no_vm());
}

TEST(Config, TheOfferOfNoAgentLeavesACommandAtTheEnd) {
  EXPECT_EQ(with_offer_of_no_agent("vm1: no key; in the guest, run: x"),
            "vm1: no key (--no-agent records the host's side alone); in the guest, run: x");
  EXPECT_TRUE(with_offer_of_no_agent("vm1: refused").starts_with("vm1: refused (--no-agent"));
}

TEST(Config, AGuestNeedsAName) {
  EXPECT_THROW(config_of(R"({"guests": [{"name": " "}]})").validate(), UsageError);
}

TEST(Config, ATriggerNeedsAFlightRecorder) {
  EXPECT_THROW(config_of(R"({"guests": "a", "trigger_stall": "5ms"})").validate(), UsageError);
}

}  // namespace
}  // namespace tsync
