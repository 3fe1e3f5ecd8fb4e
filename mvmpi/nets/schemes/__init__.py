"""One file for each scheme, and finding a scheme by name or in a user's file."""

import runpy
from pathlib import Path

from mvmpi.errors import UserError
from mvmpi.nets.scheme import Scheme
from mvmpi.nets.schemes.avg import Avg
from mvmpi.nets.schemes.cascade import Cascade
from mvmpi.nets.schemes.code import Code
from mvmpi.nets.schemes.esafs import Esafs
from mvmpi.nets.schemes.max import Max
from mvmpi.nets.schemes.mrvp import MrvpAvg, MrvpMax
from mvmpi.nets.schemes.safs import Safs
from mvmpi.nets.schemes.vote import Vote

SCHEMES: dict[str, type[Scheme]] = {
    "max": Max,
    "avg": Avg,
    "safs": Safs,
    "esafs": Esafs,
    "mrvp-avg": MrvpAvg,
    "mrvp-max": MrvpMax,
    "vote": Vote,
    "code": Code,
    "cascade": Cascade,
}


def find_scheme(name: str) -> type[Scheme]:
    """Code is run only from a file that the user names, never from a model folder."""
    if name in SCHEMES:
        return SCHEMES[name]
    if not name.endswith(".py"):
        raise UserError(
            f"unknown scheme '{name}'. Give one of {', '.join(SCHEMES)}, "
            f"or for a scheme of your own, which torch needs the source of, {name}.py."
        )
    if Path(name).stem in SCHEMES:
        raise UserError(f"{name} has the name of a built-in scheme. Rename the file.")
    defined = [
        each
        for each in runpy.run_path(name, run_name="user_scheme").values()
        if isinstance(each, type) and issubclass(each, Scheme) and each.__module__ == "user_scheme"
    ]
    if len(defined) != 1:
        raise UserError(f"{name} defines {len(defined)} subclasses of Scheme. Define exactly one.")
    return defined[0]
