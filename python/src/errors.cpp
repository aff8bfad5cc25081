#include <exception>

#include "bindings.hpp"
#include "densefold/error.hpp"

namespace densefold::python {
namespace {

void raise_as(nb::handle type, const error& failure) {
  // A file's name may be any bytes.
  const std::string& text = failure.message().text;
  const nb::object raised =
      type(nb::steal(PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "backslashreplace")));
  if (const std::string_view blamed = failure.parameter(); !blamed.empty()) {
    raised.attr("parameter") = nb::str(blamed.data(), blamed.size());
  }
  PyErr_SetObject(type.ptr(), raised.ptr());
}

void raise_as(const char* class_name, const error& failure) {
  raise_as(nb::module_::import_("densefold._errors").attr(class_name), failure);
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const argument_error& failure) {
    raise_as("ArgumentError", failure);
  } catch (const data_error& failure) {
    raise_as("DataError", failure);
  } catch (const limit_error& failure) {
    raise_as("LimitError", failure);
  } catch (const backend_error& failure) {
    raise_as("BackendError", failure);
  } catch (const io_error& failure) {
    raise_as(PyExc_OSError, failure);
  } catch (const error& failure) {
    raise_as("Error", failure);
  }
}

}  // namespace

void translate_errors() { nb::register_exception_translator(translate); }

}  // namespace densefold::python
