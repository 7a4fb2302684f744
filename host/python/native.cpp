#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "tsync/session.h"

// The public headers, bound one to one. What is Pythonic is in the package's Python files.
namespace {

namespace py = pybind11;
using namespace tsync::api;
using WithoutGil = py::call_guard<py::gil_scoped_release>;

// A trace's text need not be UTF-8.
py::str text(std::string_view bytes) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "backslashreplace");
  if (decoded == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(decoded);
}

py::object to_python(const std::string& value) { return text(value); }

py::object to_python(const Scalar& scalar) {
  if (const auto* value = std::get_if<std::string>(&scalar)) return text(*value);
  return py::cast(scalar);
}

template <class Item>
py::object to_python(const std::vector<Item>& items) {
  py::list list;
  for (const Item& item : items) list.append(to_python(item));
  return list;
}

py::dict fields_of(const Event& event) {
  py::dict fields;
  for (const auto& [name, value] : event.Fields())
    fields[text(name)] = std::visit([](auto& each) { return to_python(each); }, value);
  return fields;
}

py::object stack_of(const Event& event, std::optional<std::uint32_t> long_size) {
  if (long_size && *long_size != 4 && *long_size != 8) throw py::value_error("long_size must be 4 or 8");
  const auto frames = event.Stack(long_size.value_or(0));
  if (!frames) throw py::type_error("this event has no 'caller' field; kernel_stack and user_stack events do");
  return to_python(*frames);
}

// pybind11 would let Python make one with no C++ object in it, as pickle does.
const py::custom_type_setup kMadeOnlyHere([](PyHeapTypeObject* type) {
  type->ht_type.tp_new = [](PyTypeObject* own, PyObject*, PyObject*) {
    return PyErr_Format(PyExc_TypeError, "only tsync makes a %s", own->tp_name);
  };
});

void refuse_pickling(const py::object&, int) {
  throw py::type_error("this cannot be pickled or copied; keep its values, as dict(event) does");
}

// A signal's handler runs, and what it raises ends the work.
void heed_signals() {
  const py::gil_scoped_acquire held;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

void bind_event(py::module_& module) {
  py::class_<Event>(module, "Event", kMadeOnlyHere,
                    "A record, or a missed_events entry. It stays valid after its trace is closed.")
      .def("__reduce_ex__", refuse_pickling)
      .def_property_readonly("ts", &Event::ts)
      .def_property_readonly("error_ns", &Event::error_ns)
      .def_property_readonly("machine", [](const Event& e) { return text(e.machine()); })
      .def_property_readonly("cpu", &Event::cpu)
      .def_property_readonly("pid", &Event::pid)
      .def_property_readonly("comm", [](const Event& e) { return text(e.comm()); })
      .def_property_readonly("system", [](const Event& e) { return text(e.system()); })
      .def_property_readonly("name", [](const Event& e) { return text(e.name()); })
      .def_property_readonly("fields", fields_of)
      .def("stack_field", stack_of, py::arg("long_size") = py::none())
      .def("__getitem__", [](const Event& e, const py::str& name) -> py::object { return fields_of(e)[name]; })
      .def("__contains__", [](const Event& e, const py::str& name) { return fields_of(e).contains(name); })
      .def("__iter__", [](const Event& e) { return py::iter(fields_of(e)); })
      .def("keys", [](const Event& e) { return fields_of(e).attr("keys")(); })
      .def("__repr__", [](const Event& e) {
        return py::str("<Event {!r} on {!r} CPU {} at {}>")
            .format(text(e.name()), text(e.machine()), e.cpu(), e.ts());
      });

  py::class_<Cursor>(module, "Cursor", kMadeOnlyHere)
      .def("__reduce_ex__", refuse_pickling)
      .def("__iter__", [](py::object self) { return self; })
      .def("__next__", [](Cursor& cursor) {
        auto event = cursor.Next();
        if (!event) throw py::stop_iteration();
        return *std::move(event);
      });
}

void bind_trace(py::module_& module) {
  py::class_<Machine>(module, "Machine", kMadeOnlyHere)
      .def("__reduce_ex__", refuse_pickling)
      .def_property_readonly("name", [](const Machine& m) { return text(m.name); })
      .def_readonly("is_host", &Machine::is_host)
      .def_readonly("cpus", &Machine::cpus)
      .def_readonly("long_size", &Machine::long_size)
      .def_property_readonly("clock", [](const Machine& m) { return text(m.clock); })
      .def_property_readonly("sync_method", [](const Machine& m) { return text(m.sync_method); })
      .def_readonly("vcpu_threads", &Machine::vcpu_threads)
      .def("__repr__",
           [](const Machine& m) { return py::str("<Machine {!r}, {} CPUs>").format(text(m.name), m.cpus); });

  using Names = std::vector<std::string>;
  py::class_<Selection>(module, "Selection")
      .def(py::init<std::int64_t, std::int64_t, Names, std::vector<std::uint32_t>, Names, Names>());

  py::class_<Column>(module, "Column", kMadeOnlyHere, py::buffer_protocol())
      .def_buffer(
          [](Column& c) { return py::buffer_info(c.values.data(), static_cast<py::ssize_t>(c.values.size())); })
      .def_property_readonly("name", [](const Column& c) { return text(c.name); })
      .def_property_readonly("is_text", [](const Column& c) { return c.type == Column::Type::kText; })
      .def_property_readonly("is_unsigned", [](const Column& c) { return c.type == Column::Type::kUnsigned; })
      .def_property_readonly("labels", [](const Column& c) { return to_python(c.labels); })
      .def_property_readonly("missing", [](const Column& c) {
        return py::bytearray(reinterpret_cast<const char*>(c.missing.data()), c.missing.size());
      });

  py::class_<Trace>(module, "Trace")
      .def("__reduce_ex__", refuse_pickling)
      .def(py::init([](const Names& paths) {
        const py::gil_scoped_release others;
        return Trace(paths);
      }))
      .def("machines", &Trace::machines)
      .def("in_nanoseconds", &Trace::in_nanoseconds)
      .def("shortfalls", [](const Trace& trace) { return to_python(trace.Shortfalls()); })
      .def("events", &Trace::Events, WithoutGil())
      .def("columns", &Trace::Columns, WithoutGil())
      .def("time_of", &Trace::TimeOf)
      .def("span", &Trace::Span)
      .def(
          "why",
          [](const Trace& trace, const Selection& selection, const std::string& guest, const std::string& at,
             std::size_t top) { return trace.Why(selection, guest, at, top, heed_signals); },
          WithoutGil())
      .def(
          "analyze",
          [](const Trace& trace, const std::string& kind, const Selection& selection, std::size_t top) {
            return trace.Analyze(kind, selection, top, heed_signals);
          },
          WithoutGil());
}

void bind_session(py::module_& module) {
  module.def("create", [](const std::string& json) {
    const Created created = Create(json);
    if (created.handle == kNoHandle) throw Error(created.error);
    return created.handle;
  });
  module.def("poll_state", [](Handle handle) {
    const Status status = PollState(handle);
    return py::make_tuple(static_cast<int>(status.state), text(status.message), status.incomplete,
                          status.saves);
  });
  module.def("start_tracing", StartTracing);
  module.def("save", Save);
  module.def("stop", Stop);
  module.def("open_trace", OpenTrace, WithoutGil());
  module.def("destroy", Destroy);
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  static const py::handle error_type = py::exception<Error>(module, "Error").release();
  py::register_exception_translator(
      [](std::exception_ptr thrown) {  // NOLINT(performance-unnecessary-value-param)
        try {
          if (thrown) std::rethrow_exception(thrown);
        } catch (const Error& error) {
          PyErr_SetObject(error_type.ptr(), text(error.what()).ptr());
        }
      });
  bind_event(module);
  bind_trace(module);
  bind_session(module);
}
