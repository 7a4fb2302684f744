#include <deque>
#include <unordered_map>

#include "host/api/trace_data.h"

namespace tsync::api {
namespace {

// A sink for FieldValues that fills one column. Its first value decides its type.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(std::string name) : column_{std::move(name)} {}

  const std::string& name() const { return column_.name; }

  // Rows that were given no value are missing.
  void pad_to(std::size_t rows) {
    if (column_.values.size() == rows) return;
    column_.values.resize(rows);
    column_.missing.resize(rows, 1);
  }

  void number(std::int64_t value) { list_ ? text(std::to_string(value)) : put(Column::Type::kSigned, value); }
  void number(std::uint64_t value) {
    list_ ? text(std::to_string(value)) : put(Column::Type::kUnsigned, static_cast<std::int64_t>(value));
  }
  void null() {}
  void text(std::string_view value) {
    if (list_) return void(list_->append(list_->empty() ? "" : ";").append(value));
    auto found = places_.find(value);
    if (found == places_.end()) found = places_.emplace(labels_.emplace_back(value), places_.size()).first;
    put(Column::Type::kText, found->second);
  }
  void begin_list() { list_.emplace(); }
  void end_list() { text(*std::exchange(list_, std::nullopt)); }

  Column finish(std::size_t rows) {
    pad_to(rows);
    column_.labels.assign(labels_.begin(), labels_.end());
    return std::move(column_);
  }

 private:
  void put(Column::Type type, std::int64_t value) {
    if (!std::exchange(typed_, true)) column_.type = type;
    if ((type == Column::Type::kText) != (column_.type == Column::Type::kText)) return;
    if (type == Column::Type::kSigned && value < 0) column_.type = type;
    column_.values.push_back(value);
    column_.missing.push_back(0);
  }

  Column column_;
  bool typed_ = false;
  std::optional<std::string> list_;
  std::deque<std::string> labels_;
  std::unordered_map<std::string_view, std::int64_t> places_;
};

class TableBuilder {
 public:
  explicit TableBuilder(Trace::Data& trace) : trace_(trace) {
    for (const char* name : {"ts", "error_ns", "machine", "cpu", "pid", "comm", "event"})
      columns_.emplace_back(name);
  }

  void add(const tsync::Event& event) {
    at(0).number(event.ts.count);
    if (const auto error = event.error()) at(1).number(error->count);
    at(2).text(event.machine().name);
    at(3).number(std::int64_t{raw(event.cpu())});
    at(4).number(std::int64_t{raw(event.pid())});
    at(5).text(event.comm());
    at(6).text(event.format->name);
    const Layout& layout = layout_of(event);
    for (std::size_t i = 0; i < layout.columns.size(); ++i)
      layout.values->read(i, event, trace_.texts, at(layout.columns[i]));
    ++rows_;
  }

  std::vector<Column> finish() {
    std::vector<Column> all;
    for (ColumnBuilder& column : columns_) all.push_back(column.finish(rows_));
    return all;
  }

 private:
  static constexpr std::size_t kCommonColumns = 7;
  static constexpr std::size_t kMostColumns = 512;

  struct Layout {
    const FieldValues* values = nullptr;
    std::vector<std::size_t> columns;
  };

  ColumnBuilder& at(std::size_t column) {
    columns_[column].pad_to(rows_);
    return columns_[column];
  }

  std::size_t column_for(const std::string& field) {
    std::size_t place = 0;
    while (place < columns_.size() && columns_[place].name() != field) ++place;
    if (place < kCommonColumns) return column_for("field_" + field);
    if (place == kMostColumns)
      fail("these events have more than {} fields between them; select fewer", kMostColumns);
    if (place == columns_.size()) columns_.emplace_back(field);
    return place;
  }

  const Layout& layout_of(const tsync::Event& event) {
    Layout& layout = layouts_[event.format];
    if (layout.values != nullptr) return layout;
    layout.values = &trace_.values_of(event);
    for (std::size_t i = 0; i < layout.values->size(); ++i)
      layout.columns.push_back(column_for(layout.values->name(i)));
    return layout;
  }

  Trace::Data& trace_;
  std::deque<ColumnBuilder> columns_;
  std::unordered_map<const EventFormat*, Layout> layouts_;
  std::size_t rows_ = 0;
};

}  // namespace

std::vector<Column> Trace::Columns(const Selection& selection) const {
  return publicly([&] {
    const auto timeline = data_->start(selection);
    TableBuilder table(*data_);
    for (Batch batch; data_->next(*timeline, batch);) {
      for (const tsync::Event& event : batch.events) table.add(event);
    }
    return table.finish();
  });
}

}  // namespace tsync::api
