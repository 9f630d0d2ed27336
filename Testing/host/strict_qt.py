"""PySide6, made to raise on whatever PythonQt rejects or does differently."""

import inspect
import opcode

from PySide6 import QtCore, QtGui, QtWidgets


class StrictError(TypeError):
    pass


class _Signal:
    def __init__(self, signal):
        self._signal = signal

    def connect(self, slot):
        # The two bindings pass different arguments, so a slot must take any.
        kinds = [parameter.kind for parameter in inspect.signature(slot).parameters.values()]
        if inspect.Parameter.VAR_POSITIONAL not in kinds:
            raise StrictError("a slot must take *args")
        self._signal.connect(lambda *_: slot())

    def emit(self, *arguments):
        """For the host alone."""
        self._signal.emit(*arguments)


class _Bytes:
    """PythonQt's QByteArray gives its bytes only through data()."""

    def __init__(self, array):
        self.data = lambda: bytes(array.data())


def _strict(base):
    meta = base.staticMetaObject
    properties = {meta.property(number).name() for number in range(meta.propertyCount())}

    class Strict(base):
        def __init__(self, *arguments, **keywords):
            if keywords:
                raise StrictError("PythonQt takes no keyword arguments")
            super().__init__(*arguments)

        def __getattribute__(self, name):
            isHosts = type(self) is not Strict and type(self).__module__.startswith("host.")
            if not isHosts and name in properties and _called_by_python():
                raise StrictError(f"{name} is a property in PythonQt; use .property({name!r})")
            if not isHosts and name == "connect":
                raise StrictError("use signal.connect(slot)")
            value = super().__getattribute__(name)
            if isinstance(value, QtCore.SignalInstance):
                return _Signal(value)
            if name in ("readAllStandardOutput", "readAllStandardError"):
                return lambda: _Bytes(value())
            return value

        def __setattr__(self, name, value):
            if type(self) is Strict:
                raise StrictError(f"assigning {name} works in only one binding; use a setter")
            super().__setattr__(name, value)

    Strict.__name__ = base.__name__
    return Strict


def _called_by_python():
    """PySide6 itself looks up virtual methods, such as sizeHint, from inside other calls."""
    frame = inspect.currentframe().f_back.f_back
    operation = opcode.opname[frame.f_code.co_code[frame.f_lasti]]
    return operation in ("LOAD_ATTR", "LOAD_METHOD")


def _print_unless_offscreen_noise(_kind, _context, message):
    if not message.startswith("This plugin does not support"):
        print(message)


def members():
    """The contents of the `qt` module. Classes are wrapped at their first use."""
    if QtWidgets.QApplication.instance() is None:
        QtCore.qInstallMessageHandler(_print_unless_offscreen_noise)
        QtWidgets.QApplication([])
    made = {}

    def __getattr__(name):
        if name not in made:
            parts = [part for part in (QtCore, QtGui, QtWidgets) if hasattr(part, name)]
            if not parts or not name.startswith("Q"):
                raise AttributeError(name)
            found = getattr(parts[0], name)
            is_object = isinstance(found, type) and issubclass(found, QtCore.QObject)
            made[name] = _strict(found) if is_object and "Application" not in name else found
        return made[name]

    return {"__getattr__": __getattr__}
