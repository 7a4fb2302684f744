#pragma once

#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tsync/time_shift.h"

// Reading. All of it is safe from any thread, and each object keeps alive what it needs.
// Names and texts are bytes from the trace: escape them before you show them.
namespace tsync::api {

// One line: what failed, and what to do.
class TSYNC_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Machine {
  std::string name;
  bool is_host = false;
  std::uint32_t cpus = 0;
  std::uint32_t long_size = 0;
  std::string clock;
  std::string sync_method;                 // of a guest
  std::vector<std::int32_t> vcpu_threads;  // of a guest: the host's thread for each CPU, or 0
};

// An empty list selects all. Lost events pass any choice of tasks and events.
struct Selection {
  std::int64_t from = std::numeric_limits<std::int64_t>::min();  // both inclusive
  std::int64_t to = std::numeric_limits<std::int64_t>::max();
  std::vector<std::string> machines;
  std::vector<std::uint32_t> cpus;
  std::vector<std::string> tasks;   // pids, or names with wildcards
  std::vector<std::string> events;  // "system", "event" or "system:event", with wildcards
};

using Scalar = std::variant<std::monostate, std::int64_t, std::uint64_t, std::string>;
using Value = std::variant<Scalar, std::vector<Scalar>>;

// A record, or a "missed_events" entry.
class TSYNC_API Event {
 public:
  struct Data;
  explicit Event(std::shared_ptr<const Data> data) : data_(std::move(data)) {}

  std::int64_t ts() const;                       // on the host's clock
  std::optional<std::int64_t> error_ns() const;  // 0 on the host; none where no bound is known
  std::string_view machine() const;
  std::uint32_t cpu() const;
  std::int32_t pid() const;
  std::string_view comm() const;
  std::string_view system() const;
  std::string_view name() const;

  std::vector<std::pair<std::string, Value>> Fields() const;
  // Innermost first; none without a "caller" field. A `long_size` of 4 or 8 overrides the file's.
  std::optional<std::vector<std::string>> Stack(std::uint32_t long_size = 0) const;

 private:
  std::shared_ptr<const Data> data_;
};

// One pass over a trace, in host time.
class TSYNC_API Cursor {
 public:
  struct Data;
  explicit Cursor(std::shared_ptr<Data> data) : data_(std::move(data)) {}

  std::optional<Event> Next();

 private:
  std::shared_ptr<Data> data_;
};

struct Column {
  enum class Type { kSigned, kUnsigned, kText };

  std::string name;
  Type type = Type::kSigned;
  std::vector<std::int64_t> values;   // of kText, places in `labels`
  std::vector<std::uint8_t> missing;  // 1 for each row that has no value
  std::vector<std::string> labels;
};

class TSYNC_API Trace {
 public:
  struct Data;

  // A recording's folder, or trace.dat files in any order.
  explicit Trace(const std::vector<std::string>& paths);

  std::vector<Machine> machines() const;  // the host first
  bool in_nanoseconds() const;            // else times are bare cycles
  TimeShift ShiftOf(std::string_view machine) const;
  // What is known to be missing, and the damage that reading has met so far.
  std::vector<std::string> Shortfalls() const;

  Cursor Events(const Selection& selection = {}) const;
  // ts, error_ns, machine, cpu, pid, comm and event, then the events' fields. A field with one of
  // those names gets "field_" before it, and lists are joined with ';'.
  std::vector<Column> Columns(const Selection& selection) const;
  // A time as the commands take it, such as "+1.5s" or "14:03:22", as a `ts`. If `machines` is one guest, it is
  // on that guest's clocks. The two differ only where that clock stepped.
  std::pair<std::int64_t, std::int64_t> TimeOf(const std::string& text,
                                               const std::vector<std::string>& machines = {}) const;
  // The `ts` of the first and the last event.
  std::pair<std::int64_t, std::int64_t> Span() const;

  // The JSON of `tsync-host analyze KIND --json`. Of the selection it takes the times, the machines and, for
  // "wakeups", the tasks.
  std::string Analyze(const std::string& kind, const Selection& selection = {}, std::size_t top = 10) const;
  // `meanwhile` is called ten times a second, and may throw to give up.
  std::string Analyze(const std::string& kind, const Selection& selection, std::size_t top,
                      const std::function<void()>& meanwhile) const;
  // The JSON of `tsync-host why --json`. `guest` and `at` are its flags, or empty.
  std::string Why(const Selection& selection = {}, const std::string& guest = {}, const std::string& at = {},
                  std::size_t top = 10, const std::function<void()>& meanwhile = {}) const;

 private:
  std::shared_ptr<Data> data_;
};

}  // namespace tsync::api
