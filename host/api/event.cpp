#include <unistd.h>

#include "host/api/trace_data.h"

namespace tsync::api {

// With its own copy of what a tsync::Event only points to.
struct Event::Data {
  Data(std::shared_ptr<Trace::Data> owner, const tsync::Event& source)
      : trace(std::move(owner)), stream(*source.stream), payload(source.payload()), event(source) {
    event.stream = &stream;
    event.data = payload.data();
  }

  std::shared_ptr<Trace::Data> trace;
  Stream stream;
  std::string payload;
  tsync::Event event;
};

struct Cursor::Data {
  // A forked child has none of the timeline's threads, and so must not wait for them.
  ~Data() {
    if (getpid() != owner) static_cast<void>(timeline.release());  // NOLINT(bugprone-unused-return-value)
  }

  const pid_t owner = getpid();
  std::shared_ptr<Trace::Data> trace;
  std::unique_ptr<Timeline> timeline;
  std::mutex mutex;
  Batch batch;
  std::size_t next = 0;
};

namespace {

struct ValueSink {
  void put(Scalar scalar) {
    auto* list = std::get_if<std::vector<Scalar>>(&value);
    list != nullptr ? list->push_back(std::move(scalar)) : void(value = std::move(scalar));
  }
  void number(std::int64_t number) { put(number); }
  void number(std::uint64_t number) { put(number); }
  void text(std::string_view text) { put(std::string(text)); }
  void null() { put({}); }
  void begin_list() { value = std::vector<Scalar>(); }
  void end_list() {}

  Value value;
};

}  // namespace

std::int64_t Event::ts() const { return data_->event.ts.count; }
std::optional<std::int64_t> Event::error_ns() const {
  const auto error = data_->event.error();
  return error ? std::optional(error->count) : std::nullopt;
}
std::string_view Event::machine() const { return data_->event.machine().name; }
std::uint32_t Event::cpu() const { return raw(data_->event.cpu()); }
std::int32_t Event::pid() const { return raw(data_->event.pid()); }
std::string_view Event::comm() const { return data_->event.comm(); }
std::string_view Event::system() const { return data_->event.format->system; }
std::string_view Event::name() const { return data_->event.format->name; }

std::vector<std::pair<std::string, Value>> Event::Fields() const {
  return publicly([this] {
    const FieldValues& values = data_->trace->values_of(data_->event);
    std::vector<std::pair<std::string, Value>> fields;
    for (std::size_t i = 0; i < values.size(); ++i) {
      ValueSink sink;
      values.read(i, data_->event, data_->trace->texts, sink);
      fields.emplace_back(values.name(i), std::move(sink.value));
    }
    return fields;
  });
}

std::optional<std::vector<std::string>> Event::Stack(std::uint32_t long_size) const {
  if (long_size != 0 && long_size != 4 && long_size != 8) throw Error("long_size must be 4 or 8");
  const tsync::Event& event = data_->event;
  if (event.format->field("caller") == nullptr) return std::nullopt;
  return publicly([&] {
    std::vector<std::uint64_t> addresses;
    stack_addresses(event, addresses, long_size);
    std::vector<std::string> frames;
    TextBuffer text;
    for (const std::uint64_t address : addresses) {
      text.truncate(0);
      data_->trace->texts.write_frame(event, address, text);
      frames.emplace_back(text.view());
    }
    return frames;
  });
}

Cursor Trace::Events(const Selection& selection) const {
  auto cursor = std::make_shared<Cursor::Data>();
  cursor->trace = data_;
  cursor->timeline = publicly([&] { return data_->start(selection); });
  return Cursor(std::move(cursor));
}

std::optional<Event> Cursor::Next() {
  const std::lock_guard lock(data_->mutex);
  while (data_->next >= data_->batch.events.size()) {
    if (getpid() != data_->owner)
      throw Error("an iterator cannot go on in a forked child; start another there");
    data_->next = 0;
    data_->batch.events.clear();
    if (!publicly([this] { return data_->trace->next(*data_->timeline, data_->batch); })) return std::nullopt;
  }
  return Event(std::make_shared<Event::Data>(data_->trace, data_->batch.events[data_->next++]));
}

}  // namespace tsync::api
