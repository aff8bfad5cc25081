#include <cstring>
#include <exception>

#include "bindings.hpp"
#include "densefold/error.hpp"

namespace densefold::python {
namespace {

void raise_as(nb::handle type, const char* message) {
  // A file's name may be any bytes.
  const nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(message, std::strlen(message), "backslashreplace"));
  if (text.is_valid()) PyErr_SetObject(type.ptr(), text.ptr());
}

void raise_as(const char* class_name, const error& failure) {
  raise_as(nb::module_::import_("densefold._errors").attr(class_name), failure.what());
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
    raise_as(PyExc_OSError, failure.what());
  } catch (const error& failure) {
    raise_as("Error", failure);
  }
}

}  // namespace

void translate_errors() { nb::register_exception_translator(translate); }

}  // namespace densefold::python
