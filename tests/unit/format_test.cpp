#include <fcntl.h>
#include <gtest/gtest.h>

#include <random>

#include "common/tracedat/trace_file.h"
#include "host/format/catalog.h"

namespace tsync {
namespace {

std::string format_with(const std::string& print) {
  return "name: probe\nID: 7\nformat:\n"
         "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
         "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
         "\tfield:int i;\toffset:8;\tsize:4;\tsigned:1;\n"
         "\tfield:short h;\toffset:12;\tsize:2;\tsigned:1;\n"
         "\tfield:unsigned char b;\toffset:14;\tsize:1;\tsigned:0;\n"
         "\tfield:unsigned long l;\toffset:16;\tsize:8;\tsigned:0;\n"
         "\tfield:char name[8];\toffset:24;\tsize:8;\tsigned:0;\n"
         "\tfield:__data_loc char[] path;\toffset:32;\tsize:4;\tsigned:0;\n"
         "\tfield:u32 words[2];\toffset:36;\tsize:8;\tsigned:0;\n\n"
         "print fmt: " +
         print + "\n";
}

// Small numbers as well as wild ones, so that tables and conditions are hit.
std::string random_record(const EventFormat& format, std::uint16_t id, bool big_endian,
                          std::mt19937_64& random) {
  std::size_t size = kCommonFieldsSize;
  for (const Field& field : format.fields) size = std::max<std::size_t>(size, field.offset + field.size);
  size += 64;  // for formats that index past their last field
  std::string record(size, '\0');
  record.replace(0, 2, ByteWriter(big_endian).put<std::uint16_t>(id).str());
  for (const Field& field : format.fields) {
    if (field.is_dynamic) {
      const std::size_t place = size - (field.is_relative ? field.offset + field.size : 0);
      record.replace(field.offset, 4, ByteWriter(big_endian).put<std::uint32_t>(8 << 16 | place).str());
      continue;
    }
    const bool small = random() % 2 == 0;
    for (std::size_t i = 0; i < field.size; ++i) {
      const bool lowest = i == (big_endian ? field.size - 1 : 0);
      record[field.offset + i] = static_cast<char>(!small ? random() : lowest ? random() % 13 : 0);
    }
  }
  return record + std::string("dynamic\0", 8);
}

// Returns how many formats had a plan.
std::size_t expect_plans_equal_library(const TraceHeader& header, const Symbols& symbols, int records) {
  Catalog catalog(header, symbols, "test");
  std::mt19937_64 random(1);
  std::size_t planned = 0;
  for (const EventFormatText& source : header.formats) {
    const auto id = static_cast<std::uint16_t>(std::stoul(source.text.substr(source.text.find("ID: ") + 4)));
    const EventFormat& format = catalog.by_id(id);
    if (!Catalog::has_plan(format)) continue;
    ++planned;
    for (int i = 0; i < records; ++i) {
      const std::string record = random_record(format, id, header.layout.big_endian, random);
      if (!catalog.library_can_print(format, record)) continue;
      TextBuffer ours;
      TextBuffer theirs;
      catalog.write(format, record, ours);
      catalog.write_with_library(format, record, theirs);
      EXPECT_EQ(ours.view(), theirs.view()) << source.text.substr(source.text.find("print fmt"), 600);
      if (ours.view() != theirs.view()) break;
    }
  }
  return planned;
}

const Symbols& few_symbols() {
  static const Symbols symbols([] {
    return "0000000000000002 T first\n0000000000000006 t second\t[module]\n000000000000000a T last\n";
  });
  return symbols;
}

std::string text_of(const std::string& print, std::string record = std::string(44, '\0')) {
  const TraceHeader header{.formats = {{"test", format_with(print)}}};
  Catalog catalog(header, few_symbols(), "test");
  record[0] = 7;
  TextBuffer out;
  catalog.write(catalog.by_id(7), record, out);
  return std::string(out.view());
}

TEST(PrintPlan, EqualsLibtraceeventOnEveryConstruct) {
  for (
      const std::string print :
      {R"("%d %i %u %x %X %o 100%% \t\"q\"", REC->i, REC->h, REC->i, REC->i, REC->b, REC->i)",
       R"("%ld %lu %llx %Lu %hd %hhu", REC->i, REC->l, REC->l, REC->l, REC->i, REC->i)",
       R"("%5d|%-5d|%05d|%.3d|%8.3x|%#x|%#010x|%#o|%.0d|%016llx", REC->i, REC->i, REC->i, REC->i, REC->b, REC->b, REC->h, REC->b, REC->b, REC->l)",
       R"("%s|%10s|%-10s|%.3s|%s", REC->name, REC->name, __get_str(path), __get_str(path), "fixed")",
       R"("%p %ps %pS %pf", REC->l, (void *)REC->l, REC->l, REC->l)",
       R"x("%s %5s", __print_flags(REC->b, "|", { 1, "A" }, { 6, "BC" }, { 0, "none" }), __print_symbolic(REC->i & 15, { 1, "one" }, { 1, "again" }, { 3, "three" }))x",
       R"("%s%s", REC->i > 3 ? "big" : REC->b ? "some" : "none", !REC->b ? "!" : "")",
       R"x("%llu %d %d", (REC->l >> 3) * 5 + (u8)REC->i - (1 << 4), REC->i == 2 || (REC->b && REC->h != 1), ~REC->i % 7 + REC->i / 3)x",
       R"x("%u %u %d", REC->words[0], REC->words[1], __get_dynamic_array_len(path))x"}) {
    for (const bool big_endian : {false, true}) {
      const TraceHeader header{.layout = {.big_endian = big_endian}, .formats = {{"test", format_with(print)}}};
      EXPECT_EQ(expect_plans_equal_library(header, few_symbols(), 500), 1) << print;
    }
  }
}

// Little-endian only: here libtraceevent 1.7 forgets to swap bytes.
TEST(PrintPlan, EqualsLibtraceeventOnStringsInTheKernel) {
  const TraceHeader header{.formats = {{"test", format_with(R"("%s", REC->l)")}},
                           .printk = "0x3 : \"three\\n\"\n"};
  EXPECT_EQ(expect_plans_equal_library(header, few_symbols(), 500), 1);
}

// The lab runs this again on a recording with every event of its kernel.
TEST(PrintPlan, EqualsLibtraceeventOnARealKernel) {
  const char* path = getenv("TSYNC_DIFFERENTIAL_TRACE");
  const TraceFile file(File::open(path != nullptr ? path : TSYNC_GOLDEN "/version1/trace.dat", O_RDONLY));
  const Symbols symbols([&] { return file.read_symbols(); });
  const std::size_t planned = expect_plans_equal_library(file.header(), symbols, 50);
  std::printf("%zu of %zu formats have a plan\n", planned, file.header().formats.size());
  EXPECT_GT(planned, file.header().formats.size() * 3 / 4);
}

TEST(Catalog, LeavesToLibtraceeventWhatNoPlanCovers) {
  std::string record(44, '\0');
  record.replace(8, 4, "\x0a\x01\x02\x03");
  EXPECT_EQ(text_of(R"("%pI4", REC->i)", record), "10.1.2.3");
}

TEST(Catalog, ShowsFieldsWhereLibtraceeventWouldFailOrCrash) {
  std::string huge_length(44, '\0');
  huge_length.replace(8, 4, "\xff\xff\xff\x7f");
  EXPECT_TRUE(text_of(R"("%d", nonsense(((REC->i)").starts_with("i=0 h=0"));
  EXPECT_TRUE(text_of(R"("%pI4 %d", REC->words, 1 / REC->i)").starts_with("i=0 h=0"));
  EXPECT_TRUE(text_of("\"%d\", " + std::string(50'000, '(') + "1").starts_with("i=0 h=0"));
  EXPECT_TRUE(text_of(R"x("%s", __print_hex(REC->name, REC->i))x", huge_length).starts_with("i=2147483647"));
}

TEST(Catalog, ReadsNothingPastAShortRecord) {
  EXPECT_EQ(text_of(R"x("%lu [%s]", REC->l, __get_str(path))x", std::string(12, 'x')), "0 []");
}

}  // namespace
}  // namespace tsync
