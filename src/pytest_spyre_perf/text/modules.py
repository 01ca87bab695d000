"""The names of nn.Modules in a trace, such as `layers.3.mlp (GatedMLP)`."""


def module_name(path: str, kind: str, root: str) -> str:
    """Name a module by its path and its class. A path such as `0` also needs its root's class."""
    return f"{path} ({kind} in {root})" if path[:1].isdigit() else f"{path} ({kind})"


def module_path(name: str) -> str:
    """Return the path alone, which is all that earlier baselines and other tools' traces hold."""
    return name.partition(" (")[0]


def is_outermost(name: str) -> bool:
    """Say whether this is the module that was called, which has a class and no path."""
    return name[:1].isupper() and "." not in name and name == module_path(name)
