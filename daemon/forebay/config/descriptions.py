"""Reads each setting's description, which is the docstring below its field, from the source code.

Only `forebay schema` and the manual's generator need descriptions, so loading a configuration never reads them.
"""

import ast
import inspect
from functools import cache
from itertools import pairwise

from pydantic import BaseModel


def descriptions(section: type[BaseModel]) -> dict[str, str]:
    """Key in the configuration file -> description. A field without a docstring inherits its base class's.

    The result is empty in the single executable, which contains no source code.
    """
    found: dict[str, str] = {}
    for each in reversed(section.__mro__):
        if issubclass(each, BaseModel) and each is not BaseModel:
            found |= _docstrings(each)
    return {field.alias or name: found[name] for name, field in section.model_fields.items() if name in found}


@cache
def _docstrings(section: type[BaseModel]) -> dict[str, str]:
    try:
        [definition] = ast.parse(inspect.getsource(section)).body
    except OSError:
        return {}
    found = {}
    for pair in pairwise(ast.iter_child_nodes(definition)):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                found[name] = " ".join(text.split())
    return found
