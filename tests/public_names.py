"""Every public function, class and method, by the name that users call it."""

import inspect

import pyhf_gvm as gvm

MODULES = {"gvm": gvm} | {
    f"gvm.{name}": getattr(gvm, name) for name in gvm.__all__ if inspect.ismodule(getattr(gvm, name))
}
EXPORTED = {
    f"{prefix}.{name}": getattr(module, name)
    for prefix, module in MODULES.items()
    for name in module.__all__
    if not inspect.ismodule(getattr(module, name))
}
# What a class inherits, from pyhf or from `Result`, is documented there.
MEMBERS = {
    f"{owner}.{name}": getattr(kind, name)
    for owner, kind in EXPORTED.items()
    if inspect.isclass(kind)
    for name in vars(kind)
    if not name.startswith("_")
}
METHODS = {name: each for name, each in MEMBERS.items() if inspect.isfunction(each) or inspect.ismethod(each)}
CALLABLES = EXPORTED | METHODS
